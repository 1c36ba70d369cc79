/* Finds free address space in the target, where neither its heap nor its stack will miss it. */
#pragma once

#include "ocolos-swap/process/process.h"

struct address_request {
	uint64_t size, alignment;
	uint64_t lowest, highest;   /* for the start */
	uint64_t near;              /* just below this is best */
	struct address_range avoid; /* may be empty */
};

/* For `size` bytes that a 32-bit distance joins to every address of the range. */
struct address_request address_request_near(struct address_range range, uint64_t size);

MUST_CHECK bool address_find(const struct process *process, const struct address_request *request,
			     uint64_t *ret);
