#include <sys/socket.h>

#include <err.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mariadb-session.h"

enum {
	HEADER_SIZE = 4,
	CONTINUED_PACKET = 0xffffff, /* The length that announces a further packet. */
	LOGIN_FIXED_SIZE = 32,
	PROTOCOL_10 = 10,
	CHARSET_LATIN1 = 8,
	COLUMN_FIXED_SIZE = 12,
	MARK_OK = 0x00,
	MARK_NULL = 0xfb,
	MARK_LONG_INTEGER = 0xfe,
	MARK_EOF = 0xfe,
	MARK_ERROR = 0xff,
};

#define CAPABILITIES                                                                               \
	(CLIENT_MYSQL | CLIENT_CONNECT_WITH_DB | CLIENT_PROTOCOL_41 | CLIENT_TRANSACTIONS |        \
	 CLIENT_SECURE_CONNECTION)

struct bytes {
	char *data;
	size_t length, capacity;
};

struct session {
	FILE *client;
	MYSQL *server;
	struct bytes request; /* Followed by a NUL. */
	struct bytes reply;
	size_t packet_start; /* Where the unfinished packet begins in the reply. */
	uint8_t sequence;
};

static void
reserve(struct bytes *bytes, size_t size)
{
	if (size <= bytes->capacity)
		return;
	bytes->capacity = 2 * size;
	if ((bytes->data = realloc(bytes->data, bytes->capacity)) == NULL)
		err(1, NULL);
}

static void
put(struct session *session, const void *data, size_t size)
{
	struct bytes *reply = &session->reply;

	reserve(reply, reply->length + size);
	memcpy(reply->data + reply->length, data, size);
	reply->length += size;
}

/* The protocol is little-endian, like every machine that the tools run on. */
static void
put_integer(struct session *session, uint64_t value, size_t size)
{
	put(session, &value, size);
}

static void
put_length(struct session *session, uint64_t value)
{
	if (value < MARK_NULL) {
		put_integer(session, value, 1);
		return;
	}
	put_integer(session, MARK_LONG_INTEGER, 1);
	put_integer(session, value, 8);
}

static void
put_string(struct session *session, const char *text, size_t length)
{
	put_length(session, length);
	put(session, text, length);
}

static void
begin_packet(struct session *session)
{
	session->packet_start = session->reply.length;
	put_integer(session, 0, HEADER_SIZE);
}

static void
end_packet(struct session *session)
{
	size_t length = session->reply.length - session->packet_start - HEADER_SIZE;
	uint32_t header = (uint32_t)length | (uint32_t)session->sequence++ << 24;

	if (length >= CONTINUED_PACKET)
		errx(1, "rows of 16 MiB or more are not supported");
	memcpy(session->reply.data + session->packet_start, &header, HEADER_SIZE);
}

static bool
send_reply(struct session *session)
{
	struct bytes *reply = &session->reply;

	for (size_t done = 0; done < reply->length;) {
		ssize_t sent = send(fileno(session->client), reply->data + done,
				    reply->length - done, MSG_NOSIGNAL);
		if (sent <= 0)
			return false;
		done += (size_t)sent;
	}
	reply->length = 0;
	return true;
}

static bool
receive_request(struct session *session)
{
	struct bytes *request = &session->request;
	uint32_t header;

	if (fread(&header, HEADER_SIZE, 1, session->client) != 1)
		return false;
	request->length = header & 0xffffff;
	if (request->length == 0 || request->length == CONTINUED_PACKET)
		return false;
	session->sequence = (uint8_t)((header >> 24) + 1);
	reserve(request, request->length + 1);
	request->data[request->length] = '\0';
	return fread(request->data, request->length, 1, session->client) == 1;
}

static void
put_ok(struct session *session, uint64_t rows, uint64_t insert_id)
{
	begin_packet(session);
	put_integer(session, MARK_OK, 1);
	put_length(session, rows);
	put_length(session, insert_id);
	put_integer(session, SERVER_STATUS_AUTOCOMMIT, 2);
	put_integer(session, 0, 2); /* Warnings. */
	end_packet(session);
}

static void
put_eof(struct session *session)
{
	begin_packet(session);
	put_integer(session, MARK_EOF, 1);
	put_integer(session, 0, 2); /* Warnings. */
	put_integer(session, SERVER_STATUS_AUTOCOMMIT, 2);
	end_packet(session);
}

static void
put_error(struct session *session, unsigned number, const char *message)
{
	begin_packet(session);
	put_integer(session, MARK_ERROR, 1);
	put_integer(session, number, 2);
	put(session, "#HY000", 6);
	put(session, message, strlen(message));
	end_packet(session);
}

static void
put_server_error(struct session *session)
{
	put_error(session, mysql_errno(session->server), mysql_error(session->server));
}

static void
put_column(struct session *session, const MYSQL_FIELD *column)
{
	begin_packet(session);
	put_string(session, "def", 3);
	put_integer(session, 0, 3); /* No schema, table or original table. */
	put_string(session, column->name, strlen(column->name));
	put_integer(session, 0, 1); /* No original name. */
	put_length(session, COLUMN_FIXED_SIZE);
	put_integer(session, column->charsetnr, 2);
	put_integer(session, column->length, 4);
	put_integer(session, column->type, 1);
	put_integer(session, column->flags, 2);
	put_integer(session, column->decimals, 1);
	put_integer(session, 0, 2);
	end_packet(session);
}

static void
put_result(struct session *session, MYSQL_RES *result)
{
	unsigned columns = mysql_num_fields(result);

	begin_packet(session);
	put_length(session, columns);
	end_packet(session);
	for (unsigned i = 0; i < columns; i++)
		put_column(session, mysql_fetch_field(result));
	put_eof(session);

	for (MYSQL_ROW row; (row = mysql_fetch_row(result)) != NULL;) {
		const unsigned long *lengths = mysql_fetch_lengths(result);

		begin_packet(session);
		for (unsigned i = 0; i < columns; i++) {
			if (row[i] != NULL)
				put_string(session, row[i], lengths[i]);
			else
				put_integer(session, MARK_NULL, 1);
		}
		end_packet(session);
	}
	put_eof(session);
}

static void
run_query(struct session *session, const char *sql, size_t length)
{
	MYSQL *server = session->server;

	if (mysql_real_query(server, sql, length) != 0) {
		put_server_error(session);
		return;
	}
	MYSQL_RES *result = mysql_store_result(server);
	if (result != NULL) {
		put_result(session, result);
		mysql_free_result(result);
	} else if (mysql_errno(server) != 0) {
		put_server_error(session);
	} else {
		put_ok(session, mysql_affected_rows(server), mysql_insert_id(server));
	}
}

static void
put_greeting(struct session *session)
{
	static const char version[] = "5.5.5-embedded";
	static const char salt_head[] = "12345678", salt_tail[] = "123456789012";
	static const char reserved[13];

	begin_packet(session);
	put_integer(session, PROTOCOL_10, 1);
	put(session, version, sizeof(version));
	put_integer(session, (uint64_t)fileno(session->client), 4); /* The connection's id. */
	put(session, salt_head, sizeof(salt_head));
	put_integer(session, CAPABILITIES, 2);
	put_integer(session, CHARSET_LATIN1, 1);
	put_integer(session, SERVER_STATUS_AUTOCOMMIT, 2);
	put(session, reserved, sizeof(reserved));
	put(session, salt_tail, sizeof(salt_tail));
	end_packet(session);
}

/* The database, if the client names one, follows the user's name and the password. */
static const char *
requested_database(const struct bytes *login)
{
	if (login->length <= LOGIN_FIXED_SIZE ||
	    !((uint8_t)login->data[0] & CLIENT_CONNECT_WITH_DB))
		return NULL;
	size_t at = LOGIN_FIXED_SIZE + strlen(login->data + LOGIN_FIXED_SIZE) + 1;
	if (at < login->length)
		at += 1 + (size_t)(uint8_t)login->data[at];
	return at < login->length ? login->data + at : NULL;
}

static bool
log_in(struct session *session)
{
	put_greeting(session);
	if (!send_reply(session) || !receive_request(session))
		return false;
	mysql_options(session->server, MYSQL_OPT_USE_EMBEDDED_CONNECTION, NULL);
	bool connected = mysql_real_connect(session->server, NULL, NULL, NULL,
					    requested_database(&session->request), 0, NULL, 0);
	if (connected)
		put_ok(session, 0, 0);
	else
		put_server_error(session);
	return send_reply(session) && connected;
}

static bool
serve_request(struct session *session, _Atomic uint64_t *queries)
{
	const struct bytes *request = &session->request;

	switch (request->data[0]) {
	case COM_QUIT:
		return false;
	case COM_PING:
		put_ok(session, 0, 0);
		break;
	case COM_QUERY:
		run_query(session, request->data + 1, request->length - 1);
		atomic_fetch_add_explicit(queries, 1, memory_order_relaxed);
		break;
	default:
		put_error(session, ER_UNKNOWN_COM_ERROR,
			  "only text queries are supported: give sysbench --db-ps-mode=disable");
	}
	return send_reply(session);
}

void
session_serve(int fd, _Atomic uint64_t *queries)
{
	struct session session = {.client = fdopen(fd, "r")};

	if (session.client == NULL || mysql_thread_init() != 0 ||
	    (session.server = mysql_init(NULL)) == NULL)
		errx(1, "cannot set up a session");
	for (bool open = log_in(&session); open;)
		open = receive_request(&session) && serve_request(&session, queries);
	mysql_close(session.server);
	mysql_thread_end();
	fclose(session.client);
	free(session.request.data);
	free(session.reply.data);
}
