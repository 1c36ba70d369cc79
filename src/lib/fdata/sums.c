#include "lib/fdata/sums.h"

#include "lib/base/alloc.h"

uint32_t
fdata_intern(struct table *names, struct text name)
{
	const struct text_key key = text_key_of(name.data, name.length);
	struct fdata_name *const entry = table_get(names, struct fdata_name, &key);

	if (!entry->text)
		entry->text = xstrndup(name.data, name.length);
	return (uint32_t)(entry - table_entries(names, struct fdata_name));
}

void
fdata_names_deinit(struct table *names)
{
	table_for_each (struct fdata_name, name, names)
		free(name->text);
	table_deinit(names);
}

bool
fdata_expect(struct fdata *fdata, enum fdata_kind kind)
{
	if ((kind == FDATA_BRANCH && fdata->no_lbr) ||
	    (kind == FDATA_SAMPLE && fdata->has_branches))
		return fail(
			"branch and no_lbr profiles cannot be merged; leave out one of the two kinds");
	fdata->has_branches |= kind == FDATA_BRANCH;
	fdata->no_lbr |= kind == FDATA_SAMPLE;
	return true;
}
