/* The syntax of one line of fdata, which fdata(5) describes. */
#pragma once

#include "lib/base/input.h"
#include "lib/fdata/sums.h"

/* Types 0 to 2 are places in branches and samples, 3 to 5 in memory records. */
enum { FDATA_TYPES_OF_A_KIND = 3 };

/* A record as it stands in the text, with its names still escaped. */
struct fdata_written {
	enum fdata_kind kind;
	struct fdata_written_place {
		unsigned type;
		struct text name;
		uint64_t offset;
	} from, to;
	uint64_t mispredicts, count;
};

/* Fails on a last line that has no newline, since its count may have lost digits. */
MUST_CHECK bool fdata_check_whole(const struct line *line);

bool fdata_parse_record(struct text line, struct fdata_written *ret);
bool fdata_is_header(struct text line, const char *name);
/* In either of its spellings. */
bool fdata_is_no_lbr_header(struct text line);
/* An empty line is one too. */
bool fdata_is_comment(struct text line);

/* Consumes the text up to the end of the next line that is no comment, if there is one. */
bool fdata_take_line(struct text *text, struct text *ret);
