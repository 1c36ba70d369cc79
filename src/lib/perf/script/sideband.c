/* The PERF_RECORD_ lines that say what is mapped where, and which tasks come and go. */
#include "lib/perf/script/internal.h"

static bool
take_pair(struct text *text, const char *separator, int32_t *ret_pid, int32_t *ret_tid)
{
	return perf_take_id(text, ret_pid) && take_prefix(text, separator) &&
	       perf_take_id(text, ret_tid);
}

/* Zero is printed with no 0x. */
static bool
take_number(struct text *text, uint64_t *ret)
{
	take_prefix(text, "0x");
	return take_hex(text, ret);
}

static bool
take_build_id(struct text *text, struct perf_mapping *mapping)
{
	while (!take_prefix(text, ">")) {
		struct text digits = {text->data, 2};
		uint64_t byte;

		if (text->length < 2 || mapping->build_id_size == sizeof(mapping->build_id) ||
		    !take_hex(&digits, &byte) || digits.length)
			return false;
		mapping->build_id[mapping->build_id_size++] = (uint8_t)byte;
		*text = text_after(*text, 2);
	}
	return true;
}

/* Consumes what follows the offset: a build-id, or device, inode and generation, or nothing. */
static bool
take_file_identity(struct text *text, struct perf_mapping *mapping)
{
	struct perf_inode *const inode = &mapping->inode;
	uint64_t major, minor;

	if (!take_blanks(text))
		return true;
	if (take_prefix(text, "<"))
		return take_build_id(text, mapping);
	if (!take_hex(text, &major) || !take_prefix(text, ":") || !take_hex(text, &minor))
		return false;
	inode->major = (uint32_t)major;
	inode->minor = (uint32_t)minor;
	return take_blanks(text) && take_decimal(text, &inode->number) && take_blanks(text) &&
	       take_decimal(text, &inode->generation);
}

/* PID/TID: [START(LENGTH) @ OFFSET IDENTITY]: PROTECTION PATH */
static bool
parse_mapping(struct text text, struct perf_record *ret)
{
	struct perf_mapping *const mapping = &ret->mapping;
	struct text protection;
	int32_t tid;

	*mapping = (struct perf_mapping){0};
	if (!take_pair(&text, "/", &mapping->pid, &tid) || !take_prefix(&text, ": [") ||
	    !take_number(&text, &mapping->start) || !take_prefix(&text, "(") ||
	    !take_number(&text, &mapping->length) || !take_prefix(&text, ") @ ") ||
	    !take_number(&text, &mapping->offset) || !take_file_identity(&text, mapping) ||
	    !take_prefix(&text, "]: ") || !take_word(&text, &protection) ||
	    (protection.length != 1 && protection.length != 4))
		return false;
	take_blanks(&text);
	mapping->path = text_trim_end(text);
	mapping->deleted = take_suffix(&mapping->path, " (deleted)");
	if (text_find(protection, "x"))
		ret->kind = PERF_MAPPING;
	return !memchr(text.data, '\0', text.length);
}

/* NAME:PID/TID, where the name may hold colons. */
static bool
parse_comm(struct text text, struct perf_task *ret)
{
	const char *const colon = memrchr(text.data, ':', text.length);
	struct text ids = text_between(colon ? colon + 1 : text_end(text), text_end(text));

	*ret = (struct perf_task){.parent_pid = NO_PID};
	return take_pair(&ids, "/", &ret->pid, &ret->tid) && !text_trim_end(ids).length;
}

/* (PID:TID):(PARENT_PID:PARENT_TID) */
static bool
parse_task(struct text text, struct perf_task *ret)
{
	int32_t parent_tid;

	return take_prefix(&text, "(") && take_pair(&text, ":", &ret->pid, &ret->tid) &&
	       take_prefix(&text, "):(") && take_pair(&text, ":", &ret->parent_pid, &parent_tid) &&
	       text_is(text_trim_end(text), ")");
}

bool
perf_parse_record(struct text text, struct perf_record *ret)
{
	ret->kind = PERF_END;
	if (take_prefix(&text, "MMAP")) {
		take_prefix(&text, "2");
		return take_blanks(&text) && parse_mapping(text, ret);
	}
	if (take_prefix(&text, "COMM") && !text_starts_with(text, "_")) {
		ret->kind = take_prefix(&text, " exec") ? PERF_EXEC : PERF_COMM;
		return take_prefix(&text, ":") && parse_comm(text, &ret->task);
	}
	if (take_prefix(&text, "FORK"))
		ret->kind = PERF_FORK;
	else if (take_prefix(&text, "EXIT"))
		ret->kind = PERF_EXIT;
	return ret->kind == PERF_END || parse_task(text, &ret->task);
}

uint64_t
perf_parse_loss(struct text text)
{
	uint64_t count;

	return take_prefix(&text, "LOST lost ") && take_decimal(&text, &count) ? count : 0;
}
