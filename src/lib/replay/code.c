#include "lib/replay/code.h"

struct known_site {
	uint64_t start;
	struct instruction site; /* of length 0 if there is none */
};

struct known_table {
	const struct fragment *hot;
	struct reverse_table table;
};

void
code_init(struct code *code, const struct program *program, const struct layout *layout)
{
	*code = (struct code){program, layout, layout ? &layout->image : &program->image};
}

void
code_deinit(struct code *code)
{
	table_for_each (struct known_table, known, &code->reverse_tables)
		reverse_table_deinit(&known->table);
	table_deinit(&code->reverse_tables);
	table_deinit(&code->sites);
}

/* From the address to the end of its fragment or function.  A BOLTed file keeps the old text. */
static struct bytes
rest_of_function(const struct code *code, uint64_t address)
{
	const struct fragment *const fragment =
		code->layout ? fragment_containing(code->layout, address) : NULL;
	struct bytes bytes = image_bytes_at(code->image, address);
	uint64_t end = 0;

	if (fragment) {
		end = fragment->address + fragment->size;
	} else if (!code->layout || !code->layout->is_generation) {
		const struct function *const function = function_containing(code->program, address);
		if (function)
			end = function->address + function->size;
	}
	if (end <= address)
		return (struct bytes){0};
	if (bytes.size > end - address)
		bytes.size = end - address;
	return bytes;
}

static struct instruction
decode_to_site(const struct code *code, uint64_t address)
{
	struct bytes bytes = rest_of_function(code, address);
	struct instruction instruction;

	while (x86_decode(bytes, address, &instruction)) {
		if (instruction.flow != FLOW_NEXT)
			return instruction;
		address += instruction.length;
		bytes.data += instruction.length;
		bytes.size -= instruction.length;
	}
	return (struct instruction){0};
}

bool
code_next_site(struct code *code, uint64_t address, struct instruction *ret)
{
	struct known_site *known = table_find(&code->sites, &address);

	if (!known) {
		known = table_add(&code->sites, struct known_site, &address);
		known->site = decode_to_site(code, address);
	}
	*ret = known->site;
	return ret->length != 0;
}

bool
code_next_event(struct code *code, uint64_t address, struct instruction *ret)
{
	for (int i = 0; i < MOST_JUMPS_IN_A_ROW && code_next_site(code, address, ret); i++) {
		if (ret->flow != FLOW_JUMP)
			return true;
		address = ret->target;
	}
	return false;
}

const struct reverse_table *
code_reverse_table(struct code *code, const struct fragment *hot)
{
	struct known_table *known = table_find(&code->reverse_tables, &hot);

	if (!known) {
		known = table_add(&code->reverse_tables, struct known_table, &hot);
		reverse_table_init(&known->table, code->layout, hot);
	}
	return &known->table;
}
