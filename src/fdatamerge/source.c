#include "fdatamerge/source.h"

#include "lib/fdata/aggregate.h"
#include "lib/fdata/fdata.h"
#include "lib/fdata/line.h"
#include "lib/fdata/yaml/profile.h"

/* Far less than a peek gives, so a text this short is the whole of its input. */
enum { LONGEST_HEADERS = 4096 };

static bool
has_only_headers(struct text text)
{
	if (text.length > LONGEST_HEADERS || !text_ends_with(text, "\n"))
		return false;
	for (struct text line; fdata_take_line(&text, &line);)
		if (!fdata_is_no_lbr_header(line) && !text_is(line, "boltedcollection"))
			return false;
	return true;
}

bool
input_format_of(struct input *input, enum input_format *ret)
{
	struct text start;

	if (!input_peek(input, &start.data, &start.length))
		return false;
	if (text_starts_with(start, "PERFILE"))
		*ret = INPUT_SAMPLES;
	else if (block_profile_recognise(start))
		*ret = INPUT_YAML;
	else if (fdata_recognise(start.data, start.length))
		*ret = has_only_headers(start) ? INPUT_BARE_HEADERS : INPUT_FDATA;
	else
		*ret = aggregate_recognise(start) ? INPUT_PRE_AGGREGATED : INPUT_SAMPLES;
	return true;
}
