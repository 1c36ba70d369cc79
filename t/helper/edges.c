/*
 * edges ELF [FILE]: counts the branches in `perf script -F pid,ip,brstack` text that touch one
 * executable, and prints "FROM TO COUNT" lines with link-time addresses in hex. An address in
 * any other file is 0.
 *
 * A mapping belongs to the executable if it has the same base name. In a pid with no such
 * mapping, addresses are link-time ones already.
 *
 * This judges the tools' output, so it uses none of their code.
 */
#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SEGMENTS 64
#define MAX_MAPPINGS 4096
#define EDGE_BITS 19

struct mapping {
	long pid;
	uint64_t start, length, offset;
};

struct edge {
	uint64_t from, to, count;
};

static Elf64_Phdr segments[MAX_SEGMENTS];
static struct mapping mappings[MAX_MAPPINGS];
static struct edge edges[1 << EDGE_BITS];
static size_t segment_count, mapping_count, edge_count;

static void
read_segments(const char *path)
{
	FILE *file = fopen(path, "rb");
	Elf64_Ehdr header;

	if (file == NULL)
		err(1, "%s", path);
	if (fread(&header, sizeof(header), 1, file) != 1 ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_SEGMENTS ||
	    fseek(file, (long)header.e_phoff, SEEK_SET) != 0 ||
	    fread(segments, sizeof(segments[0]), header.e_phnum, file) != header.e_phnum)
		errx(1, "%s: not an executable", path);
	segment_count = header.e_phnum;
	fclose(file);
}

/* Finds the code at a file offset or at a link-time address, and returns the latter, or 0. */
static uint64_t
find_code(uint64_t place, bool is_offset)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + segment_count; segment++) {
		uint64_t distance = place - (is_offset ? segment->p_offset : segment->p_vaddr);

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0 &&
		    distance < segment->p_filesz)
			return segment->p_vaddr + distance;
	}
	return 0;
}

static uint64_t
link_address(long pid, uint64_t address)
{
	bool mapped = false;

	for (size_t i = mapping_count; i-- > 0;) {
		const struct mapping *mapping = &mappings[i];

		if (mapping->pid != pid)
			continue;
		mapped = true;
		if (address - mapping->start < mapping->length)
			return find_code(address - mapping->start + mapping->offset, true);
	}
	return mapped ? 0 : find_code(address, false);
}

static void
read_mapping(char *record, const char *executable)
{
	struct mapping mapping;

	record[strcspn(record, "\n")] = '\0';
	if (strcmp(basename(record), basename(executable)) != 0)
		return;
	/* NOLINTNEXTLINE(cert-err34-c): a number out of range matches no address. */
	if (sscanf(record, "PERF_RECORD_MMAP2 %ld/%*d: [%" SCNx64 "(%" SCNx64 ") @ %" SCNx64,
		   &mapping.pid, &mapping.start, &mapping.length, &mapping.offset) != 4)
		errx(1, "cannot read '%s'", record);
	if (mapping_count == MAX_MAPPINGS)
		errx(1, "more than %d mappings", MAX_MAPPINGS);
	mappings[mapping_count++] = mapping;
}

static void
count_edge(uint64_t from, uint64_t to)
{
	size_t slot = (from * 31 + to) * 0x9e3779b97f4a7c15U >> (64 - EDGE_BITS);

	while (edges[slot].count != 0 && (edges[slot].from != from || edges[slot].to != to))
		slot = (slot + 1) % (1 << EDGE_BITS);
	if (edges[slot].count == 0 && ++edge_count == 1 << EDGE_BITS)
		errx(1, "too many different branches");
	edges[slot] = (struct edge){from, to, edges[slot].count + 1};
}

static void
read_sample(char *line)
{
	long pid = strtol(line, &line, 10);

	for (char *word = strtok(line, " \n"); word != NULL; word = strtok(NULL, " \n")) {
		uint64_t from, to;

		if (strncmp(word, "0x", 2) != 0)
			continue;
		from = link_address(pid, strtoull(word, &word, 16));
		if (strncmp(word, "/0x", 3) != 0)
			errx(1, "a branch has no target: '%s'", word);
		to = link_address(pid, strtoull(word + 1, NULL, 16));
		if (from != 0 || to != 0)
			count_edge(from, to);
	}
}

int
main(int argc, char **argv)
{
	char *line = NULL;
	size_t capacity = 0;

	if (argc != 2 && argc != 3)
		errx(2, "usage: edges elf [file]");
	read_segments(argv[1]);
	if (argc == 3 && freopen(argv[2], "r", stdin) == NULL)
		err(1, "%s", argv[2]);

	while (getline(&line, &capacity, stdin) > 0) {
		char *record = strstr(line, "PERF_RECORD_");

		if (record == NULL)
			read_sample(line);
		else if (strstr(record, "PERF_RECORD_MMAP2 ") == record)
			read_mapping(record, argv[1]);
	}
	free(line);

	for (const struct edge *edge = edges; edge < edges + (1 << EDGE_BITS); edge++)
		if (edge->count != 0)
			printf("%" PRIx64 " %" PRIx64 " %" PRIu64 "\n", edge->from, edge->to,
			       edge->count);
	if (ferror(stdin) || fclose(stdout) != 0)
		err(1, "cannot copy the branches");
	return 0;
}
