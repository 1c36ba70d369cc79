/*
 * One step of a sample, replayed in another layout.
 *
 * BOLT inverts conditions and adds and removes jumps, so a branch that is taken in one layout falls
 * through in another.  What no layout changes is the events: which condition held at each
 * conditional jump, and where each call, return and indirect jump went.  The translator reads those
 * off the code that ran, and runs the wanted code by them.
 */
#pragma once

#include "lib/replay/variants.h"

/* A taken branch, and the straight run from its target to the next one.  All are code addresses. */
struct step_key {
	uint64_t from, to;
	uint64_t next; /* CODE_NONE for a sample's newest branch */
};

enum split {
	SPLIT_NONE,
	SPLIT_MISFIT,   /* the code that ran could not have produced the sample */
	SPLIT_DIVERGED, /* the layouts differ in more than order, as after inlining */
	SPLIT_KINDS,
};

/* Addresses are the wanted file's; 0 stands for the sample's own address outside the program. */
struct move {
	uint64_t from, to;
	enum {
		MOVE_RUN,    /* straight on, `to` being the last instruction reached */
		MOVE_BRANCH, /* taken */
		MOVE_RETURN, /* taken too */
		MOVE_BREAK,  /* what follows does not continue what came before */
	} kind;
	bool is_sampled; /* the counterpart of the step's own branch, so it keeps the prediction */
};

struct translator {
	struct variants *variants;
	struct decoded_file *wanted;
	/* The control instruction where the wanted code stands, before and after a step; or 0. */
	uint64_t position;
	/* The results of the last step. */
	VEC(struct move) moves;
	enum split split;
	bool translated; /* some of it ran in another layout than the wanted one */
	bool inside;     /* some of it ran in the program */
};

void step_translate(struct translator *translator, const struct step_key *key);

/* An ip's link-time address in the wanted file, by look-up; 0 if it is outside the program. */
uint64_t ip_translate(struct translator *translator, uint64_t code_address);
