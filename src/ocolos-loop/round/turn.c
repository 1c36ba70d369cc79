#include "ocolos-loop/round/turn.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "ocolos-loop/build/profile.h"
#include "ocolos-loop/run/watch.h"

void
round_deinit(struct round *round)
{
	vec_for_each (turn, &round->turns) {
		turn->build->users--;
		free(turn->seen);
		free(turn->done);
	}
	vec_deinit(&round->turns);
}

struct turn *
round_turn(struct round *round, struct build *build)
{
	vec_for_each (turn, &round->turns)
		if (turn->build == build)
			return turn;
	build->users++;
	profile_begin_round(build);
	vec_push(&round->turns, (struct turn){build, .noise = NAN, .drift = NAN});
	return &vec_last(&round->turns);
}

void
add_phrase(char **phrases, const char *format, ...)
{
	AUTO_FREE char *earlier = *phrases;
	char phrase[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase, sizeof(phrase), format, arguments);
	va_end(arguments);
	*phrases = earlier ? xasprintf("%s, %s", earlier, phrase) : xstrdup(phrase);
}

void
turn_fail(struct loop *loop, struct turn *turn)
{
	AUTO_FREE char *cause = xstrdup(failure());
	const bool has_gone = failure_kind() == FAILURE_GONE;

	/* An exiting process gives up its memory, and so fails the tools, before it is gone. */
	if (watch_rest(0.2))
		roster_update(&loop->roster);
	turn->outcome = watch_ending() || has_gone ? TURN_WAITING : TURN_FAILED;
	add_phrase(&turn->done, "%s%s", turn->outcome == TURN_FAILED ? "failed: " : "",
		   watch_ending() ?: cause);
}
