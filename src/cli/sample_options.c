#include "cli/sample_options.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

void
sample_option(struct sample_options *options, int option)
{
	if (option == OPTION_ORIG)
		options->stream.variants.original_path = optarg;
	else if (option == OPTION_MAPS)
		options->maps_path = optarg;
	else if (option == OPTION_SYMFS)
		options->symfs = optarg;
	else
		options->stream.variants.ignore_build_id = true;
}

bool
samples_init(struct samples *samples, const char *path, const struct sample_options *options)
{
	*samples = (struct samples){0};
	return host_resolver_init(&samples->resolver, options->symfs, options->maps_path) &&
	       sample_stream_init(&samples->stream, path, &options->stream,
				  &samples->resolver.resolver);
}

void
samples_deinit(struct samples *samples)
{
	sample_stream_deinit(&samples->stream);
	host_resolver_deinit(&samples->resolver);
}

static void
do_nothing(int signal)
{
	(void)signal;
}

void
outlast_interrupt(void)
{
	const struct sigaction once = {.sa_handler = do_nothing,
				       .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
	struct sigaction before;
	struct stat status;

	if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
	    sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
}
