#include "lib/base/decompress.h"

#define ZLIB_CONST
#include <limits.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/base/alloc.h"

enum { GZIP_MAGIC = 0x8b1f, GZIP_WINDOW_BITS = MAX_WBITS + 16 };

struct decompressor {
	ZSTD_DStream *zstd; /* NULL for gzip */
	z_stream gzip;
	bool inside_member;
};

struct decompressor *
decompressor_create(struct bytes start)
{
	struct cursor cursor = cursor_over(start);
	const uint32_t low = cursor_u16(&cursor), magic = low | (uint32_t)cursor_u16(&cursor) << 16;
	const bool is_zstd = magic == ZSTD_MAGICNUMBER ||
			     (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;

	if (!is_zstd && low != GZIP_MAGIC)
		return NULL;

	struct decompressor *const decompressor = xcalloc(1, sizeof(*decompressor));
	if (is_zstd)
		decompressor->zstd = ZSTD_createDStream();
	if (is_zstd ? !decompressor->zstd
		    : inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS) != Z_OK)
		out_of_memory();
	return decompressor;
}

void
decompressor_destroy(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	if (decompressor->zstd)
		ZSTD_freeDStream(decompressor->zstd);
	else
		inflateEnd(&decompressor->gzip);
	free(decompressor);
}

static bool
fail_to_decompress(const struct decompressor *decompressor, const char *fault)
{
	return fail("the %s data is %s; copy or compress the file again",
		    decompressor->zstd ? "zstd" : "gzip", fault);
}

static bool
fail_as_damaged(const struct decompressor *decompressor, const char *reason)
{
	AUTO_FREE char *fault = xasprintf("damaged (%s)", reason);

	return fail_to_decompress(decompressor, fault);
}

static void
consume(struct bytes *in, size_t count)
{
	in->data += count;
	in->size -= count;
}

static bool
step_gzip(struct decompressor *decompressor, struct bytes *in, void *out, size_t size,
	  size_t *ret_count)
{
	z_stream *const gzip = &decompressor->gzip;

	gzip->next_in = in->data;
	gzip->avail_in = (uInt)MIN(in->size, UINT_MAX);
	gzip->next_out = out;
	gzip->avail_out = (uInt)MIN(size, UINT_MAX);

	const int status = inflate(gzip, Z_NO_FLUSH);
	consume(in, (size_t)(gzip->next_in - in->data));
	*ret_count = (size_t)(gzip->next_out - (uint8_t *)out);
	decompressor->inside_member = status != Z_STREAM_END;
	if (status == Z_STREAM_END)
		inflateReset(gzip);
	else if (status != Z_OK && status != Z_BUF_ERROR)
		return fail_as_damaged(decompressor, gzip->msg ?: zError(status));
	return true;
}

static bool
step_zstd(struct decompressor *decompressor, struct bytes *in, void *out, size_t size,
	  size_t *ret_count)
{
	ZSTD_inBuffer from = {in->data, in->size, 0};
	ZSTD_outBuffer to = {out, size, 0};
	const size_t status = ZSTD_decompressStream(decompressor->zstd, &to, &from);

	consume(in, from.pos);
	*ret_count = to.pos;
	decompressor->inside_member = status != 0;
	return !ZSTD_isError(status) || fail_as_damaged(decompressor, ZSTD_getErrorName(status));
}

bool
decompress(struct decompressor *decompressor, struct bytes *in, void *out, size_t size,
	   size_t *ret_count)
{
	*ret_count = 0;
	do {
		/* Tape and tar pad a file with zeros. */
		while (!decompressor->inside_member && in->size && !*in->data)
			consume(in, 1);
		if (!decompressor->inside_member && !in->size)
			return true;
		if (!(decompressor->zstd ? step_zstd : step_gzip)(decompressor, in, out, size,
								  ret_count))
			return false;
	} while (!*ret_count && in->size);
	return true;
}

bool
decompressor_check_end(const struct decompressor *decompressor)
{
	return !decompressor->inside_member || fail_to_decompress(decompressor, "cut short");
}
