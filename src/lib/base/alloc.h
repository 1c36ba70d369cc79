/* Allocation that ends the program when memory runs out, and scoped clean-up. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "lib/base/diag.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum { CACHE_LINE = 64 };

/* The only way in which the library ends a program. */
_Noreturn void out_of_memory(void);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xaligned_alloc(size_t alignment, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* AUTO(thing_deinit) struct thing thing = {0}; is released when it leaves its scope. */
#define AUTO(deinit) __attribute__((cleanup(deinit)))
#define AUTO_FREE AUTO(free_indirect)

void free_indirect(void *pointer_to_pointer);
