#include "lib/replay/decoded_file.h"

struct known_control {
	uint64_t start;
	struct instruction control; /* of length 0 if there is none */
};

struct known_table {
	const struct fragment *hot;
	struct reverse_table table;
};

void
decoded_file_init(struct decoded_file *code, const struct program *program,
		  const struct layout *layout)
{
	*code = (struct decoded_file){program, layout, layout ? &layout->image : &program->image};
}

void
decoded_file_deinit(struct decoded_file *code)
{
	table_for_each (struct known_table, known, &code->reverse_tables)
		reverse_table_deinit(&known->table);
	table_deinit(&code->reverse_tables);
	table_deinit(&code->controls);
}

/* From the address to the end of its fragment or function.  A BOLTed file keeps the old text. */
static struct bytes
rest_of_function(const struct decoded_file *code, uint64_t address)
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
decode_to_control(const struct decoded_file *code, uint64_t address)
{
	struct bytes bytes = rest_of_function(code, address);
	struct instruction instruction;

	while (insn_decode(bytes, address, &instruction)) {
		if (instruction.flow != FLOW_NEXT)
			return instruction;
		address += instruction.length;
		bytes.data += instruction.length;
		bytes.size -= instruction.length;
	}
	return (struct instruction){0};
}

bool
next_control(struct decoded_file *code, uint64_t address, struct instruction *ret)
{
	struct known_control *known = table_find(&code->controls, &address);

	if (!known) {
		known = table_add(&code->controls, struct known_control, &address);
		known->control = decode_to_control(code, address);
	}
	*ret = known->control;
	return ret->length != 0;
}

bool
next_event(struct decoded_file *code, uint64_t address, struct instruction *ret)
{
	for (int i = 0; i < MOST_JUMPS_IN_A_CHAIN && next_control(code, address, ret); i++) {
		if (ret->flow != FLOW_JUMP)
			return true;
		address = ret->target;
	}
	return false;
}

const struct reverse_table *
reverse_table_of(struct decoded_file *code, const struct fragment *hot)
{
	struct known_table *known = table_find(&code->reverse_tables, &hot);

	if (!known) {
		known = table_add(&code->reverse_tables, struct known_table, &hot);
		reverse_table_init(&known->table, code->layout, hot);
	}
	return &known->table;
}

const struct function *
patch_point_of(const struct decoded_file *code, uint64_t address)
{
	if (!code || code->layout)
		return NULL;

	const struct function *const function = function_containing(code->program, address);
	const uint64_t offset = address - function->address;
	if (offset == 0 ||
	    offset == entry_marker_length(image_bytes_at(code->image, function->address)))
		return function;
	return NULL;
}
