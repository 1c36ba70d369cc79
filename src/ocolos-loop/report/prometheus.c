#include "ocolos-loop/report/prometheus.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/output.h"
#include "lib/base/vec.h"
#include "ocolos-loop/report/events.h"

#define PREFIX "ocolos_"

/* Those whose names end in _total are counters. */
static const struct {
	const char *name, *help;
} descriptions[SERIES_COUNT] = {
	[SERIES_ROUNDS] = {"rounds_total", "Rounds that have ended."},
	[SERIES_FAILED_ROUNDS] = {"failed_rounds_total", "Rounds in which a step failed."},
	[SERIES_LAST_ROUND] = {"last_round_timestamp_seconds", "When the last round ended."},
	[SERIES_PROCESSES] = {"processes", "Processes of the service."},
	[SERIES_GAIN] = {"gain_ratio", "Work per CPU second over the original's, as last proved."},
	[SERIES_GAIN_LOW] = {"gain_low_ratio", "The lower end of the gain's 95% interval."},
	[SERIES_GAIN_HIGH] = {"gain_high_ratio", "The upper end of the gain's 95% interval."},
	[SERIES_BRANCHES] = {"branches_total", "Branches sampled."},
	[SERIES_NOISE] = {"noise_ratio", "The distance between the halves of the profile."},
	[SERIES_DRIFT] = {"drift_ratio", "The distance from the profile of the running layout."},
	[SERIES_SWAPS] = {"swaps_total", "Times that a process was moved to a layout."},
	[SERIES_UNDONE] = {"layouts_undone_total", "Layouts that were undone after a comparison."},
	[SERIES_PAUSE] = {"pause_seconds", "How long the last swap stopped a process."},
};

struct sample {
	enum series series;
	char *object; /* "" for none */
	double value;
};

static char *path;
static VEC(struct sample) samples;
static bool changed;

static struct sample *
sample_to_change(enum series series, const char *object)
{
	AUTO_FREE char *label = as_utf8(object ?: "");

	changed = true;
	vec_for_each (sample, &samples)
		if (sample->series == series && strcmp(sample->object, label) == 0)
			return sample;
	vec_push(&samples, (struct sample){series, xstrdup(label), 0});
	return &vec_last(&samples);
}

void
series_set(enum series series, const char *object, double value)
{
	if (path)
		sample_to_change(series, object)->value = value;
}

void
series_add(enum series series, const char *object, double amount)
{
	if (path)
		sample_to_change(series, object)->value += amount;
}

static void
print_label(const char *object, FILE *stream)
{
	fputs("{object=\"", stream);
	for (; *object; object++) {
		if (strchr("\\\"\n", *object))
			fputc('\\', stream);
		fputc(*object == '\n' ? 'n' : *object, stream);
	}
	fputs("\"}", stream);
}

static void
print_series(enum series series, FILE *stream)
{
	const char *const name = descriptions[series].name;
	bool described = false;

	vec_for_each (sample, &samples) {
		if (sample->series != series)
			continue;
		if (!described)
			fprintf(stream, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name,
				descriptions[series].help, name,
				strstr(name, "_total") ? "counter" : "gauge");
		described = true;
		fprintf(stream, PREFIX "%s", name);
		if (*sample->object)
			print_label(sample->object, stream);
		fprintf(stream, " %.15g\n", sample->value);
	}
}

static bool
write_file(void)
{
	AUTO(output_deinit) struct output output = {0};

	changed = false;
	if (!output_open(&output, path, 0666))
		return false;
	for (enum series series = 0; series < SERIES_COUNT; series++)
		print_series(series, output.stream);
	return output_commit(&output);
}

bool
prometheus_open(const char *name)
{
	AUTO_FREE char *directory = *name == '/' ? xstrdup("") : getcwd(NULL, 0);

	if (!directory)
		return fail_errno("cannot name the current directory, where '%s' is to be", name);
	path = xasprintf("%s%s%s", directory, *directory ? "/" : "", name);
	series_set(SERIES_ROUNDS, NULL, 0);
	series_set(SERIES_FAILED_ROUNDS, NULL, 0);
	return write_file();
}

void
prometheus_write(void)
{
	if (changed && !write_file())
		say("warning: %s", failure());
}

void
prometheus_close(void)
{
	prometheus_write();
	vec_for_each (sample, &samples)
		free(sample->object);
	vec_deinit(&samples);
	free(path);
	path = NULL;
}
