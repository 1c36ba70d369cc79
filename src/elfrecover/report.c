#include "elfrecover/report.h"

#include <inttypes.h>

struct share {
	size_t parts;
	uint64_t bytes;
};

static void
print_share(const char *label, struct share share, uint64_t all_bytes, const char *why, FILE *out)
{
	fprintf(out, "%-14s%zu, %" PRIu64 " bytes, %.2f%%%s%s\n", label, share.parts, share.bytes,
		100.0 * (double)share.bytes / (double)all_bytes, *why ? ": " : "", why);
}

static const char *
first_name_at(const struct symbol_list *functions, uint64_t address)
{
	const struct symbol *const symbol = symbol_below(functions, address);

	return symbol && symbol->address == address ? symbol->name : NULL;
}

static void
print_doubted(const struct analysis *analysis, FILE *out)
{
	AUTO(symbol_list_deinit) struct symbol_list functions;

	symbol_list_init(&functions, analysis->names, symbol_is_function);
	fputc('\n', out);
	vec_for_each (part, &analysis->parts)
		if (part->doubt)
			fprintf(out, "%#" PRIx64 "\t%" PRIu64 "\t%s\t%s\n", part->address,
				part->size, first_name_at(&functions, part->address) ?: "-",
				doubt_text(part->doubt));
}

void
report_print(const struct analysis *analysis, const char *source_of_names, FILE *out)
{
	struct share shares[DOUBT_COUNT] = {{0}};
	size_t cold_parts = 0, named = 0;
	uint64_t all_bytes = 0;

	vec_for_each (part, &analysis->parts) {
		shares[part->doubt].parts++;
		shares[part->doubt].bytes += part->size;
		all_bytes += part->size;
		cold_parts += part != part->function;
		named += part == part->function && part->has_function_name;
	}
	fprintf(out, "functions:    %zu\n", analysis->parts.count - cold_parts);
	fprintf(out, "named:        %zu, from %s\n", named, source_of_names);
	fprintf(out, "cold parts:   %zu\n", cold_parts);
	fprintf(out, "jump tables:  %zu checked, %zu enclosed, %zu entries\n",
		analysis->found.checked_tables, analysis->found.enclosed_tables,
		analysis->found.cases);
	fprintf(out, "label tables: %zu\n", analysis->found.label_tables);
	fprintf(out, "vtables:      %zu with no symbol\n", analysis->found.vtables);
	fprintf(out, "pointers:     %zu, %s\n", analysis->found.pointers,
		analysis->note.has_exact_pointers
			? "exact"
			: "not exact, so swap a BOLTed copy in, and do not start it");
	print_share("may move:", shares[DOUBT_NONE], all_bytes, "", out);
	for (enum doubt reason = DOUBT_NONE + 1; reason < DOUBT_COUNT; reason++)
		if (shares[reason].parts)
			print_share("must stay:", shares[reason], all_bytes, doubt_text(reason),
				    out);
	print_doubted(analysis, out);
}
