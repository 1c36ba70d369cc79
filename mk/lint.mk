# `make lint` checks the whole tree, `make lint FILES='...'` only those files.

FILES = $(shell find .ci completion experiments man mk scripts src t -type f 2>/dev/null | sort)
formatted = $(filter %.c %.h %.cc,$(FILES))
scripts = $(filter %.sh %.bash,$(FILES)) $(shell for file in $(filter-out %.sh %.bash,$(FILES)); \
	do head -n 1 "$$file" | grep -qE '^.!.*[/ ](ba)?sh$$' && echo "$$file"; done)
pages = $(filter man/%,$(FILES))

# A fragment adds what a file needs beyond ALL_CPPFLAGS, such as another package's headers.
LINT_CPPFLAGS +=

# The analyser's default budget for each function triples the time that linting takes.
TIDY_FLAGS = -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=30000

.PHONY: format lint lint-format lint-shell lint-man lint-layers lint-c

format:
	clang-format -i $(formatted)

lint:
	@$(MAKE) --no-print-directory -k -Otarget -j$(TEST_JOBS) \
		lint-format lint-shell lint-man lint-layers lint-c

lint-layers:
	@$(if $(filter src/%,$(FILES)),scripts/check-layers src)

lint-format:
	@$(if $(formatted),clang-format --dry-run --Werror $(formatted))

lint-shell:
	@$(if $(strip $(scripts)),shellcheck -x $(scripts))

lint-man:
	@$(if $(pages),mandoc -Tlint -Wwarning $(pages))

lint-c: $$(addprefix tidy/,$$(filter %.c %.cc,$$(FILES))) \
	$$(addprefix compile/,$$(filter src/%.c,$$(FILES)))

tidy/%.c:
	@clang-tidy --quiet $*.c -- $(TIDY_FLAGS) -std=gnu11 $(ALL_CPPFLAGS) $(LINT_CPPFLAGS)

tidy/%.cc:
	@clang-tidy --quiet $*.cc -- $(TIDY_FLAGS) -std=gnu++17

compile/%.c:
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -O1 -g0 -Werror -S -o /dev/null $*.c
