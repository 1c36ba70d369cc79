/* Predicts what a seccomp filter does with a system call whose arguments are known in part. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For an argument that may have any value. */
#define ANY_ARGUMENT UINT64_C(0xa5a5a5a5a5a5a5a5)

struct system_call {
	const char *name;
	uint32_t number;
	uint64_t arguments[6];
};

#define SYSTEM_CALL(call, ...) ((struct system_call){#call, SYS_##call, {__VA_ARGS__}})

/* True only if the filter lets the call through whatever the unknown values are. */
bool bpf_allows(const struct sock_filter *filter, size_t length, const struct system_call *call);
