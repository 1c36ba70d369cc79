/* What the parts of the perf text reader and writer share.  perf-script-text(5) has the forms. */
#pragma once

#include "lib/base/input.h"
#include "lib/base/vec.h"
#include "lib/perf/record.h"

/* entries.c: the branch stack. */

enum {
	PERF_ENTRY_MIN_LENGTH = sizeof("0x0/0x0/-/-/-/0") - 1,
	PERF_ENTRY_MAX_WRITTEN = sizeof(" 0x/0x/-/-/-/0 ") - 1 + 2 * 16,
	PERF_ENTRIES_SLACK = 16, /* bytes past the end that writing may spoil */
};

/* Where the first entry starts, or the end of the line. */
const char *perf_find_entries(struct text line);

/* Where the first "/P/-/-/" or the like starts, or NULL: even a piece of an entry may have one. */
const char *perf_find_entry_flags(struct text text);

/*
 * Parses the rest of a line from input_next_line(); false if any of it is not an entry.  `out` has
 * room for one branch in every PERF_ENTRY_MIN_LENGTH bytes.
 */
bool perf_parse_entries(struct text text, bool vectors, struct branch *out, size_t *ret_count);

/* Returns the end.  `out` has room for PERF_ENTRY_MAX_WRITTEN bytes a branch, and the slack. */
char *perf_put_entries(char *out, const struct branch *branches, size_t count, bool vectors);

/* entries_avx2.c: the same for the commonest entries, several times as fast. */

#ifdef __x86_64__
/* Whether this processor can run them, and OCOLOS_PORTABLE does not forbid it. */
bool perf_have_vectors(void);

/* Consumes entries up to the first that is at all unusual, and returns the end of the branches. */
struct branch *perf_take_plain_entries(struct text *text, struct branch *out);
char *perf_put_plain_entries(char *out, const struct branch *branches, size_t count);
#else
#define perf_have_vectors() false
#define perf_take_plain_entries(text, out) (out)
#define perf_put_plain_entries(out, branches, count) (out)
#endif

/* fields.c: the fields before the branch stack. */

enum perf_field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_TIME = 1 << 4,
	FIELD_PERIOD = 1 << 5,
	FIELD_EVENT = 1 << 6,
	FIELD_IP = 1 << 7,
};

struct perf_head {
	struct perf_sample sample; /* with no branches yet */
	unsigned fields;
	size_t pid_column; /* where the pid ends; 0 if that varies from line to line */
	size_t ip_column;  /* where the ip ends */
};

/* Consumes the usual `pid ip` before a branch stack or the end of the line. */
bool perf_take_plain_head(struct text *line, struct perf_head *ret);

/* Parses any choice of fields, or none.  Text with no entries is less readily believed. */
bool perf_parse_head(struct text text, bool has_entries, struct perf_head *ret);

/* Parses a call chain's line into the ip, symbol and dso. */
bool perf_parse_frame(struct text line, struct perf_sample *ret);

/* Leaves out phys_addr and the page sizes, which come last of all. */
struct text perf_without_page_fields(struct text text);

/* Whether text that does not parse still starts as a sample does. */
bool perf_resembles_head(struct text text);

/* A pid or tid, which may be -1. */
bool perf_take_id(struct text *text, int32_t *ret);

/* classify.c: the other lines, which must not be empty. */

/* Where one of the messages that perf prints amid its output starts, or NULL. */
const char *perf_find_message(struct text text);
bool perf_is_frame(struct text line);
bool perf_is_source_line(struct text text);

/* The name of the field that has put something else in place of the addresses, or NULL. */
const char *perf_unusable_field(struct text line);

/* sideband.c: the lines between the samples. */

#define PERF_RECORD_PREFIX "PERF_RECORD_"

/* Parses what follows the prefix.  A record of no interest gets the kind PERF_END. */
bool perf_parse_record(struct text text, struct perf_record *ret);

/* How many records such a line says were lost; 0 if it is of another kind. */
uint64_t perf_parse_loss(struct text text);
