#include "ocolos-swap/load/lookup/hooks.h"

#include "lib/arch/arch.h"
#include "ocolos-swap/load/remote_call.h"
#include "ocolos-swap/process/pause.h"

/* The C library may be stripped, so these stand in for the sizes of its functions. */
enum { WRAPPER_BYTES = 128, FUNCTION_BYTES = 2048, MOST_LINKS = 1 << 16 };

static const char *const names[HOOK_COUNT] = {
	[HOOK_ITERATE_PHDR] = "dl_iterate_phdr",
	[HOOK_FIND_OBJECT] = "_dl_find_object",
	[HOOK_DL_ADDR] = "_dl_addr",
	[HOOK_DLADDR] = "dladdr",
};

static const char *const replacements[HOOK_COUNT] = {
	[HOOK_ITERATE_PHDR] = "ocolos_dl_iterate_phdr",
	[HOOK_FIND_OBJECT] = "ocolos_dl_find_object",
	[HOOK_DL_ADDR] = "ocolos_dl_addr",
	[HOOK_DLADDR] = "ocolos_dladdr",
};

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

static struct bytes
code_of(const struct object *object, uint64_t address)
{
	return image_bytes_at(object->image, address - object->bias);
}

/* Where the direct branches and calls in the first bytes of a function lead, in order. */
static struct addresses
branch_targets(const struct object *object, uint64_t function, uint64_t size)
{
	struct addresses targets = {0};
	struct instruction instruction;

	for (uint64_t address = function;
	     function && address < function + size &&
	     insn_decode(code_of(object, address), address, &instruction);
	     address = instruction_end(&instruction))
		if (instruction.target)
			vec_push(&targets, instruction.target);
	return targets;
}

/* glibc exports it until 2.33.  After that, it is the function that both of these call. */
static uint64_t
find_dl_addr(const struct object *libc)
{
	AUTO_FREE struct addresses first =
		branch_targets(libc, object_export(libc, "dladdr"), WRAPPER_BYTES);
	AUTO_FREE struct addresses second =
		branch_targets(libc, object_export(libc, "backtrace_symbols_fd"), FUNCTION_BYTES);

	vec_for_each (target, &first)
		vec_for_each (other, &second)
			if (*target == *other)
				return *target;
	return 0;
}

static bool
is_linked(const struct process *process, uint64_t first_link, const struct object *object)
{
	struct debug_link link = {.next = first_link};

	for (int i = 0; i < MOST_LINKS && link.next; i++)
		if (!process_read(process, link.next, &link, sizeof(link)) ||
		    link.bias == object->bias)
			return link.bias == object->bias;
	return false;
}

/* dlmopen() and LD_AUDIT bring copies of the C library that the program itself does not call. */
static bool
find_libc(struct hooks *hooks, const struct process *process, uint64_t first_link)
{
	size_t count = 0;

	vec_for_each (slot, &process->objects) {
		const struct object *const object = *slot;

		if (!object_export(object, names[HOOK_ITERATE_PHDR]))
			continue;
		if (object->role != OBJECT_LIBC)
			return fail_as(
				FAILURE_UNSUPPORTED,
				"%s has a dl_iterate_phdr of its own, which may hide new code "
				"from the unwinder; run the BOLTed file instead",
				object_path(object));
		if (!first_link || is_linked(process, first_link, object)) {
			hooks->libc = object;
			count++;
		}
	}
	return count == 1 || fail_as(FAILURE_UNSUPPORTED,
				     "cannot tell which is the C library of process %d; if it is "
				     "still starting, try again",
				     process->pid);
}

static bool
fail_at_hook(const struct hooks *hooks, enum hook hook)
{
	return fail_as(FAILURE_UNSUPPORTED,
		       "%s in %s cannot take a jump; remove any probe or patch that is there",
		       names[hook], object_path(hooks->libc));
}

/* From memory, so that a jump that somebody else has put there goes on working. */
static bool
make_trampoline(const struct hooks *hooks, const struct process *process, enum hook hook,
		uint64_t address, uint8_t ret[TRAMPOLINE_BYTES])
{
	const uint64_t site = hooks->sites[hook];
	uint8_t live[ENTRY_JUMP_LENGTH + LONGEST_INSTRUCTION];
	size_t done = 0;

	memset(ret, TRAP_BYTE, TRAMPOLINE_BYTES);
	if (!process_read(process, site, live, sizeof(live)))
		return false;
	for (size_t length; done < ENTRY_JUMP_LENGTH; done += length)
		if (!insn_displace((struct bytes){live + done, sizeof(live) - done}, site + done,
				   address + done, ret + done, &length))
			return fail_at_hook(hooks, hook);
	jump_encode(ret + done, address + done, site + done);
	return true;
}

static bool
check_site(const struct hooks *hooks, const struct process *process, enum hook hook)
{
	const uint64_t site = hooks->sites[hook];
	AUTO_FREE struct addresses targets = branch_targets(hooks->libc, site, FUNCTION_BYTES);
	uint8_t trampoline[TRAMPOLINE_BYTES];

	vec_for_each (target, &targets)
		if (*target > site && *target < site + ENTRY_JUMP_LENGTH)
			return fail_at_hook(hooks, hook);
	if (site % PAGE_BYTES + ENTRY_JUMP_LENGTH > PAGE_BYTES)
		return fail_at_hook(hooks, hook);
	return make_trampoline(hooks, process, hook, site, trampoline);
}

bool
hooks_find(struct hooks *hooks, const struct process *process, uint64_t first_link)
{
	*hooks = (struct hooks){0};
	if (!find_libc(hooks, process, first_link))
		return false;
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
		uint64_t function = object_export(hooks->libc, names[hook]);

		if (hook == HOOK_DL_ADDR && !function)
			function = find_dl_addr(hooks->libc);
		if (!function || (hook == HOOK_DLADDR && hooks->sites[HOOK_DL_ADDR]))
			continue;
		hooks->sites[hook] = function + entry_marker_length(code_of(hooks->libc, function));
		if (!check_site(hooks, process, hook))
			return false;
	}
	return true;
}

struct installation {
	struct remote_write trampolines[HOOK_COUNT];
	struct paused_write jumps[HOOK_COUNT];
	uint8_t code[HOOK_COUNT][TRAMPOLINE_BYTES];
	size_t count;
};

static bool
prepare_hook(struct installation *installation, const struct hooks *hooks,
	     const struct process *process, const struct object *library, enum hook hook)
{
	const uint64_t trampoline = library->bias + REGISTRY_OFFSET +
				    offsetof(struct registry, trampolines) +
				    (uint64_t)hook * TRAMPOLINE_BYTES;
	struct paused_write jump = {hooks->sites[hook], ENTRY_JUMP_LENGTH};
	uint8_t *const code = installation->code[hook];
	uint8_t at_site[ENTRY_JUMP_LENGTH], written[TRAMPOLINE_BYTES];

	jump_encode(jump.bytes, jump.address, object_export(library, replacements[hook]));
	if (!process_read(process, jump.address, at_site, sizeof(at_site)))
		return false;
	if (memcmp(at_site, jump.bytes, sizeof(at_site)) == 0)
		return true;
	if (!make_trampoline(hooks, process, hook, trampoline, code) ||
	    !process_read(process, trampoline, written, sizeof(written)))
		return false;
	/* What has taken the place of our jump may lead back to it. */
	if (*written && memcmp(written, code, sizeof(written)) != 0)
		return fail_at_hook(hooks, hook);
	installation->trampolines[installation->count] =
		(struct remote_write){trampoline, code, TRAMPOLINE_BYTES};
	installation->jumps[installation->count++] = jump;
	return true;
}

bool
hooks_install(const struct hooks *hooks, struct process *process, const struct object *library)
{
	struct installation installation = {0};

	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		if (hooks->sites[hook] &&
		    !prepare_hook(&installation, hooks, process, library, hook))
			return false;
	return !installation.count ||
	       (remote_write_all(process, installation.trampolines, installation.count) &&
		pause_and_write(process, installation.jumps, installation.count));
}
