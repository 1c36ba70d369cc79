/* Instructions that touch memory at many addresses.  False means that some of it is unreadable. */
#pragma once

#include "lbrsample/emulator/decode.h"
#include "lbrsample/emulator/memory.h"

/* movs, stos, lods, cmps and scas, with all their repetitions. */
bool run_string(struct cpu *cpu, struct memory *memory, const struct operation *operation);

/* Loads into vector `reg` each element that the mask selects, and clears the mask. */
bool run_gather(struct cpu *cpu, struct memory *memory, const struct operation *operation);
