/* The marks that llvm-bolt leaves on its output. */
#pragma once

#include "lib/elf/image.h"

#define BAT_SECTION ".note.bolt_bat"

/* Whether llvm-bolt wrote it. */
bool image_is_bolted(const struct image *image);

/* Whether `bolted` is the id that llvm-bolt gives to its output for an input with id `original`. */
bool build_id_is_bolted_from(struct bytes bolted, struct bytes original);

/* The command line in a BOLTed image's .note.bolt_info, to be freed; NULL if there is none. */
char *bolt_command_line(const struct image *image);
