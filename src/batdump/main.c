/* Prints the address translation note of a BOLTed file, in the form of llvm-bat-dump. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lib/arch/insn.h"
#include "lib/bolt/bat.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/symbols.h"

static const char help[] =
	"usage: batdump [--symbols] [--translate ADDR]... BOLTED\n"
	"       batdump --address ADDR... GENERATION\n"
	"\n"
	"Print BOLT's address translation (BAT) tables.\n"
	"\n"
	"  --address ADDR     print only the original's address for each one in a generation\n"
	"  --symbols          name the function of each table\n"
	"  --translate ADDR   print the original function and offset of an address instead\n";

static void
print_name(const struct symbol_list *functions, uint64_t address)
{
	const struct symbol *const symbol = symbol_below(functions, address);

	if (symbol && symbol->address == address)
		printf(" <%s>", symbol->name);
}

static void
print_table(const struct bat *bat, const struct bat_table *table,
	    const struct symbol_list *functions)
{
	const bool has_details = bat->encoding == BAT_LEB && !table->is_cold;

	printf("Function Address: 0x%" PRIx64, table->address);
	if (has_details)
		printf(", hash: 0x%" PRIx64, table->hash);
	print_name(functions, table->address);
	puts("\nBB mappings:");
	for (size_t i = table->first_entry; i < table->first_entry + table->entry_count; i++) {
		const struct bat_entry *const entry = &bat->entries.items[i];

		printf("0x%" PRIx32 " -> 0x%x", entry->output, (unsigned)entry->input);
		if (entry->is_branch)
			fputs(" (branch)", stdout);
		else if (bat->encoding == BAT_LEB)
			printf(" hash: 0x%" PRIx64, bat->block_hashes.items[i]);
		putchar('\n');
	}
	if (has_details)
		printf("NumBlocks: %" PRIu32 "\n", table->block_count);
	if (table->secondary_count)
		printf("%" PRIu32 " secondary entry points:\n", table->secondary_count);
	for (uint32_t i = 0; i < table->secondary_count; i++)
		printf("0x%" PRIx32 "\n", bat->secondary_entries.items[table->first_secondary + i]);
	putchar('\n');
}

static void
print_tables(const struct bat *bat, const struct symbol_list *functions)
{
	size_t cold_count = 0;

	printf("BAT tables for %zu functions:\n", bat->tables.count);
	vec_for_each (table, &bat->tables) {
		print_table(bat, table, functions);
		cold_count += table->is_cold;
	}
	if (!cold_count)
		return;
	printf("%zu cold mappings:\n", cold_count);
	vec_for_each (table, &bat->tables) {
		if (!table->is_cold)
			continue;

		const uint64_t parent = bat->tables.items[table->parent].address;
		printf("0x%" PRIx64 " -> %" PRIx64, table->address, parent);
		print_name(functions, parent);
		putchar('\n');
	}
	putchar('\n');
}

/* The offset is one in the parent, so a cold part goes by its parent's name. */
static bool
translate(const struct bat *bat, const struct symbol_list *functions, uint64_t address)
{
	const struct symbol *symbol = symbol_below(functions, address);

	if (!symbol || (symbol->size && address - symbol->address >= symbol->size)) {
		say("no function holds 0x%" PRIx64 "; give a link-time address of the BOLTed file",
		    address);
		return false;
	}

	const struct bat_table *const table = bat_table_below(bat, address);
	uint64_t offset = address - symbol->address;
	if (table && table->address == symbol->address) {
		offset = bat_translate(bat, table, offset);
		symbol =
			symbol_below(functions, bat->tables.items[table->parent].address) ?: symbol;
	}
	printf("0x%" PRIx64 " -> %s + 0x%" PRIx64 "\n", address, symbol->name, offset);
	return true;
}

/* What follows a call in the original may have gone elsewhere, so a return address goes by its
 * call. */
static uint64_t
original_offset(const struct image *image, const struct bat *bat, const struct bat_table *table,
		uint64_t offset)
{
	const struct bat_entry *const entry =
		offset ? bat_entry_below(bat, table, offset - 1) : NULL;
	const uint64_t site = table->address + (entry ? entry->output : 0);
	struct instruction call;

	if (entry && insn_decode(image_bytes_at(image, site), site, &call) &&
	    flow_is_call(call.flow) && instruction_end(&call) == table->address + offset)
		return entry->input + (uint64_t)call.length;
	return bat_translate(bat, table, offset);
}

/* A call that never returns may be the last instruction of its fragment. */
static bool
print_original(const struct image *image, const struct bat *bat, const struct generation_note *note,
	       uint64_t address)
{
	const size_t count =
		count_up_to(note->fragments.items, note->fragments.count, address, address);
	const struct generation_fragment *const fragment =
		count ? &note->fragments.items[count - 1] : NULL;
	const struct bat_table *const table =
		fragment ? bat_table_below(bat, fragment->address) : NULL;

	if (!table || address - fragment->address > fragment->size) {
		say("no function of %s holds 0x%" PRIx64 "; give an address as the process saw it",
		    image->path, address);
		puts("0x0");
		return false;
	}
	printf("0x%" PRIx64 "\n",
	       fragment->original + original_offset(image, bat, table, address - table->address));
	return true;
}

static bool
print_originals(const char *path, const uint64_t *addresses, size_t count)
{
	AUTO(image_deinit) struct image image = {0};
	AUTO(bat_deinit) struct bat bat = {0};
	AUTO(generation_note_deinit) struct generation_note note = {0};
	bool found_all = true;

	must(image_open(&image, path));
	if (!image_is_generation(&image))
		die("%s is no generation; for llvm-bolt's output use --translate", path);
	must(bat_read(&bat, &image) && generation_note_read(&note, &image));
	for (size_t i = 0; i < count; i++)
		found_all &= print_original(&image, &bat, &note, addresses[i]);
	return found_all;
}

static bool
print_bat(const char *path, bool with_symbols, const uint64_t *addresses, size_t count)
{
	AUTO(image_deinit) struct image image = {0};
	AUTO(bat_deinit) struct bat bat = {0};
	AUTO(symbols_deinit) struct symbols symbols = {0};
	AUTO(symbol_list_deinit) struct symbol_list functions = {0};
	bool found_all = true;

	must(image_open(&image, path) && bat_read(&bat, &image));
	if (with_symbols || count) {
		must(symbols_init(&symbols, &image));
		symbol_list_init(&functions, &symbols, symbol_is_function);
	}
	if (!count)
		print_tables(&bat, &functions);
	for (size_t i = 0; i < count; i++)
		found_all &= translate(&bat, &functions, addresses[i]);
	return found_all;
}

int
main(int argc, char **argv)
{
	enum { OPTION_ADDRESS = OPTION_FIRST, OPTION_SYMBOLS, OPTION_TRANSLATE };
	static const struct option options[] = {
		{"address", required_argument, NULL, OPTION_ADDRESS},
		{"symbols", no_argument, NULL, OPTION_SYMBOLS},
		{"translate", required_argument, NULL, OPTION_TRANSLATE},
		COMMON_OPTIONS,
	};
	AUTO_VEC(uint64_t) translated = {0};
	AUTO_VEC(uint64_t) addresses = {0};
	bool with_symbols = false;

	for (int option; (option = next_option(argc, argv, "", options, help)) != -1;) {
		if (option == OPTION_SYMBOLS)
			with_symbols = true;
		else if (option == OPTION_TRANSLATE)
			vec_push(&translated, address_argument("--translate", optarg));
		else
			vec_push(&addresses, address_argument("--address", optarg));
	}
	while (addresses.count && argc - optind > 1)
		vec_push(&addresses, address_argument("--address", argv[optind++]));
	if (argc - optind != 1)
		usage_error("name one BOLTed file");
	if (addresses.count && (with_symbols || translated.count))
		usage_error("--address goes with no other option");

	const bool found_all =
		addresses.count
			? print_originals(argv[optind], addresses.items, addresses.count)
			: print_bat(argv[optind], with_symbols, translated.items, translated.count);
	finish_stdout();
	return found_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
