/* The file that describes a static program together with its generations. */
#pragma once

#include "ocolos-swap/process/process.h"

struct search_row {
	uint64_t code, record;
};

/* The file has the program headers, the .eh_frame_hdr, and a list of link maps for debuggers. */
struct static_tables {
	const struct object *executable;
	struct address_range span; /* of the generations */
	uint64_t eh_frame;
	VEC(struct search_row) rows;
	struct object_list generations;
};

/* Gathers the search tables of the executable and of all that lies in the span. */
MUST_CHECK bool static_tables_init(struct static_tables *tables, const struct process *process,
				   struct address_range span);
void static_tables_deinit(struct static_tables *tables);

uint64_t static_tables_header_offset(const struct object *executable);
uint64_t static_tables_links_offset(const struct static_tables *tables);
uint64_t static_tables_size(const struct static_tables *tables);

/* Appends the file, for an address within 2 GiB of all that it describes. */
void static_tables_write(const struct static_tables *tables, uint64_t address, struct buffer *out);
