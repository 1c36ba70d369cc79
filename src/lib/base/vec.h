/* Growable arrays, and searching sorted ones. */
#pragma once

#include "lib/base/alloc.h"

/* A growable array; all zeros is empty.  Pushing may move the items. */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
	__attribute__((returns_nonnull));

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                                    \
	((vec)->count + (extra) > (vec)->capacity || !(vec)->items                                 \
		 ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity,                  \
						  (vec)->count + (extra), sizeof(*(vec)->items)))  \
		 : (void)0)
#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		__typeof__(*(vec)->items) const pushed_ = __VA_ARGS__;                             \
		vec_reserve(vec, 1);                                                               \
		(void)((vec)->items[(vec)->count++] = pushed_);                                    \
	})
#define vec_last(vec) ((vec)->items[(vec)->count - 1])
#define vec_for_each(item, vec)                                                                    \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
#define vec_sort(vec, compare)                                                                     \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare)      \
			  : (void)0)
#define vec_deinit(vec)                                                                            \
	(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* The items come first in every VEC, so this frees any of them at the end of its scope. */
#define AUTO_VEC(type) AUTO_FREE VEC(type)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* How many of `count` items, ascending by `member`, have a member that is at most `key`. */
#define count_up_to(items, count, member, key)                                                     \
	({                                                                                         \
		size_t low_ = 0, left_ = (count);                                                  \
		for (; left_ > 1; left_ -= left_ / 2)                                              \
			low_ += (items)[low_ + left_ / 2].member <= (key) ? left_ / 2 : 0;         \
		low_ += left_ && (items)[low_].member <= (key);                                    \
		low_;                                                                              \
	})
