/*
 * A Valgrind tool that records every taken branch of a program, as the text of
 * `perf script -F pid,ip,brstack --show-mmap-events`. t/helper/trace runs it.
 *
 * It is the tests' oracle, so it shares no code with the tools. There is no C library here.
 */
#include <pub_tool_basics.h>

#include <pub_tool_aspacemgr.h>
#include <pub_tool_libcassert.h>
#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_mallocfree.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>

#define MAX_DEPTH 100000
#define MAX_ITEM_BYTES (VKI_PATH_MAX + 256)

struct branch {
	Addr from, to;
};

/* One thread's branches since its last sample, oldest first. */
struct stack {
	struct branch *branches;
	Long count;
};

static const HChar *output_path;
static Bool count_only, inside_only;
static Long depth = 32, every = 1, skip, limit = -1;

static struct stack *stacks;
static ULong executable_device, executable_inode, taken_in_executable;
static Long samples_seen;
static Int pid, output_fd = -1;
static HChar buffer[1 << 20], *buffer_end = buffer;

/* Valgrind's core has this, but its headers for tools do not. It hides a file from the program. */
extern Int VG_(safe_fd)(Int fd);

/*
 * The linker puts this in place of the reader of debugging information. Nothing here needs
 * symbols, reading them is most of a short run, and the reader rejects some of BOLT's files.
 */
ULong skip_debug_info(Addr address, Bool allow_valgrind_files,
		      Int fd) __asm__("__wrap_vgPlain_di_notify_mmap");

ULong
skip_debug_info(Addr address, Bool allow_valgrind_files, Int fd)
{
	return 0;
}

static void
flush_output(void)
{
	for (const HChar *next = buffer; output_fd >= 0 && next < buffer_end;) {
		Int written = VG_(write)(output_fd, next, (Int)(buffer_end - next));

		if (written <= 0) {
			VG_(fmsg)("cannot write %s\n", output_path);
			VG_(exit)(1);
		}
		next += written;
	}
	buffer_end = buffer;
}

static void
make_room(void)
{
	if (buffer_end + MAX_ITEM_BYTES > buffer + sizeof(buffer))
		flush_output();
}

static void
put_text(const HChar *text)
{
	while (*text != '\0')
		*buffer_end++ = *text++;
}

static void
put_hex(Addr value)
{
	for (Int shift = (63 - __builtin_clzl(value | 1)) & ~3; shift >= 0; shift -= 4)
		*buffer_end++ = "0123456789abcdef"[value >> shift & 15];
}

static void
put_sample(const struct stack *stack)
{
	make_room();
	buffer_end +=
		VG_(sprintf)(buffer_end, "%7d %16lx", pid, stack->branches[stack->count - 1].to);
	for (Long i = stack->count - 1; i >= 0; i--) {
		make_room();
		put_text(" 0x");
		put_hex(stack->branches[i].from);
		put_text("/0x");
		put_hex(stack->branches[i].to);
		put_text("/P/-/-/0 ");
	}
	put_text("\n");
}

static Bool
in_executable(Addr address)
{
	const NSegment *segment = VG_(am_find_nsegment)(address);

	return segment != NULL && segment->kind == SkFileC && segment->dev == executable_device &&
	       segment->ino == executable_inode;
}

static Bool
touches_executable(const struct stack *stack)
{
	for (Long i = 0; i < stack->count; i++)
		if (in_executable(stack->branches[i].from) || in_executable(stack->branches[i].to))
			return True;
	return False;
}

static void
end_sample(ThreadId thread)
{
	struct stack *stack = &stacks[thread];

	if (inside_only && !touches_executable(stack))
		stack->count = 0;
	if (stack->count == 0)
		return;
	if (samples_seen >= skip && (samples_seen - skip) % every == 0 && limit != 0) {
		put_sample(stack);
		if (limit > 0 && --limit == 0)
			flush_output();
	}
	samples_seen++;
	stack->count = 0;
}

static void
record_branch(Addr from, Addr to)
{
	ThreadId thread = VG_(get_running_tid)();
	struct stack *stack = &stacks[thread];

	if (stack->branches == NULL)
		stack->branches = VG_(malloc)("branches", (SizeT)depth * sizeof(struct branch));
	stack->branches[stack->count++] = (struct branch){from, to};
	if (stack->count == depth)
		end_sample(thread);
}

static void
count_branch(Addr from, Addr to)
{
	taken_in_executable++;
}

/* Tells a jmp, call or ret, which is taken even when it leads to the very next instruction. */
static Bool
is_always_taken(const UChar *code)
{
	while (VG_(strchr)("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", (HChar)*code) != NULL &&
	       *code != 0)
		code++;
	if ((*code & 0xf0) == 0x40)
		code++;
	if (*code == 0xff)
		return (code[1] >> 3 & 7) == 2 || (code[1] >> 3 & 7) == 4;
	return *code == 0xe8 || *code == 0xe9 || *code == 0xeb || *code == 0xc2 || *code == 0xc3;
}

/* Adds a call that records the way out of an instruction, if that way is a taken branch. */
static void
instrument_exit(IRSB *block, const IRStmt *mark, IRJumpKind kind, IRExpr *target, IRExpr *guard)
{
	Addr from = mark->Ist.IMark.addr;
	void *helper = count_only ? (void *)count_branch : (void *)record_branch;
	IRDirty *call;

	if (kind != Ijk_Boring && kind != Ijk_Call && kind != Ijk_Ret)
		return;
	if (target->tag == Iex_Const && !is_always_taken((const UChar *)from)) {
		Addr to = target->Iex.Const.con->Ico.U64;

		/* Valgrind runs `rep` and `lock` instructions as loops on themselves. */
		if (to == from || to == from + mark->Ist.IMark.len)
			return;
	}
	if (count_only && !in_executable(from))
		return;
	call = unsafeIRDirty_0_N(0, "branch", VG_(fnptr_to_fnentry)(helper),
				 mkIRExprVec_2(mkIRExpr_HWord(from), target));
	if (guard != NULL)
		call->guard = guard;
	addStmtToIRSB(block, IRStmt_Dirty(call));
}

static IRSB *
instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
	   const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
	   IRType host_word)
{
	IRSB *out = deepCopyIRSBExceptStmts(in);
	const IRStmt *mark = NULL;

	for (Int i = 0; i < in->stmts_used; i++) {
		IRStmt *statement = in->stmts[i];

		if (statement->tag == Ist_IMark)
			mark = statement;
		else if (statement->tag == Ist_Exit && mark != NULL)
			instrument_exit(out, mark, statement->Ist.Exit.jk,
					IRExpr_Const(statement->Ist.Exit.dst),
					statement->Ist.Exit.guard);
		addStmtToIRSB(out, statement);
	}
	if (mark != NULL)
		instrument_exit(out, mark, in->jumpkind, in->next, NULL);
	return out;
}

static void
on_mapping(Addr start, SizeT length, Bool readable, Bool writable, Bool executable, ULong handle)
{
	const NSegment *segment = VG_(am_find_nsegment)(start);
	const NSegment *own = VG_(am_find_nsegment)((Addr)on_mapping);
	const HChar *path;

	if (!executable || segment == NULL || segment->kind != SkFileC || segment->ino == own->ino)
		return;
	/* Valgrind loads the program below everything else, and reports from the bottom up. */
	if (executable_inode == 0) {
		executable_device = segment->dev;
		executable_inode = segment->ino;
	}
	path = VG_(am_get_filename)(segment);
	if (count_only || path == NULL)
		return;
	make_room();
	buffer_end += VG_(sprintf)(
		buffer_end,
		"%7d PERF_RECORD_MMAP2 %d/%d: [0x%lx(0x%lx) @ 0x%llx 00:00 %llu 0]: r-xp %s\n", pid,
		pid, pid, start, length, (ULong)segment->offset + (start - segment->start),
		segment->ino, path);
}

/* No branch leads into a signal handler or out of one, so a sample must not span either. */
static void
on_signal_entry(ThreadId thread, Int number, Bool alternate_stack)
{
	end_sample(thread);
}

static void
on_signal_return(ThreadId thread, Int number)
{
	end_sample(thread);
}

static void
on_fork_in_child(ThreadId thread)
{
	VG_(close)(output_fd);
	output_fd = -1;
}

static Bool
parse_number(const HChar *argument, const HChar *prefix, Long *ret)
{
	SizeT length = VG_(strlen)(prefix);
	HChar *end;

	if (VG_(strncmp)(argument, prefix, length) != 0)
		return False;
	*ret = VG_(strtoll10)(argument + length, &end);
	return *end == '\0' && *ret >= 0;
}

static Bool
parse_option(const HChar *argument)
{
	if (VG_(strncmp)(argument, "--output=", 9) == 0)
		output_path = argument + 9;
	else if (VG_(strcmp)(argument, "--count") == 0)
		count_only = True;
	else if (VG_(strcmp)(argument, "--inside") == 0)
		inside_only = True;
	else if (parse_number(argument, "--depth=", &depth))
		return depth > 0 && depth <= MAX_DEPTH;
	else if (parse_number(argument, "--every=", &every))
		return every > 0;
	else
		return parse_number(argument, "--skip=", &skip) ||
		       parse_number(argument, "--limit=", &limit);
	return True;
}

static void
print_usage(void)
{
	VG_(printf)("    see t/helper/trace\n");
}

static void
start(void)
{
	Int fd = output_path == NULL ? -1
				     : VG_(fd_open)(output_path,
						    VKI_O_WRONLY | VKI_O_CREAT | VKI_O_TRUNC, 0666);

	if (fd < 0) {
		VG_(fmsg)("cannot create the --output file\n");
		VG_(exit)(1);
	}
	output_fd = VG_(safe_fd)(fd);
	pid = VG_(getpid)();
	stacks = VG_(calloc)("stacks", VG_N_THREADS, sizeof(*stacks));

	/* Every branch must be a way out of its block. */
	VG_(clo_vex_control).guest_chase = False;
	VG_(clo_vex_control).iropt_unroll_thresh = 0;
}

static void
finish(Int status)
{
	for (ThreadId thread = 0; thread < VG_N_THREADS; thread++)
		end_sample(thread);
	if (count_only)
		buffer_end += VG_(sprintf)(buffer_end, "%llu\n", taken_in_executable);
	flush_output();
}

static void
register_tool(void)
{
	VG_(details_name)("branches");
	VG_(details_description)("a recorder of taken branches");
	VG_(details_copyright_author)("");
	VG_(details_bug_reports_to)("the maintainers of ocolos-tools");
	VG_(basic_tool_funcs)(start, instrument, finish);
	VG_(needs_command_line_options)(parse_option, print_usage, print_usage);
	VG_(track_new_mem_startup)(on_mapping);
	VG_(track_new_mem_mmap)(on_mapping);
	VG_(track_pre_deliver_signal)(on_signal_entry);
	VG_(track_post_deliver_signal)(on_signal_return);
	VG_(track_pre_thread_ll_exit)(end_sample);
	VG_(atfork)(NULL, NULL, on_fork_in_child);
}

VG_DETERMINE_INTERFACE_VERSION(register_tool)
