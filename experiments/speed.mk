## speed: all of the speed-* recipes
## speed-inputs: only make their inputs (4 GB)
## speed-convert: perf2fdata and lbrmap beside stock perf2bolt, on SQLite and MariaDB
## speed-start: the time and memory that each filter needs to start on MariaDB
## speed-merge: fdatamerge beside stock merge-fdata, on 20 large profiles
## speed-scale: ten times the input, functions, pids and mappings
## speed-pipe: 10 GB through a pipe, with no file

SPEED = $(OUT)/speed
SPEED_ROUNDS ?= 5
SPEED_RACE = cd $(SPEED) && race $(SPEED_ROUNDS)
SPEED_RECIPES = $(addprefix speed-,convert start merge scale pipe)
STOCK_TOOL = $(shell $(TOP)/scripts/find-bolt $(1))

speed_programs = $(foreach program,$(1),$(addprefix $(SPEED)/$(program),.txt .bolt))
SPEED_REAL = $(call speed_programs,sqlite mariadb-serve) \
	$(addprefix $(SPEED)/,sqlite.perf/perf mariadb-serve.perf/perf)
SPEED_SHORT = $(SPEED)/mariadb-serve.bolt $(SPEED)/short.txt $(SPEED)/short.perf/perf
SPEED_PROFILES = $(patsubst %,$(SPEED)/profiles/%.fdata,$(shell seq 20))
SPEED_SCALED = $(call speed_programs,sqlite functions-5000 functions-50000) \
	$(addprefix $(SPEED)/,$(addsuffix .txt,pids-2000 pids-20000 mappings-5000 mappings-50000))

.PHONY: speed speed-inputs $(SPEED_RECIPES)
speed: $(SPEED_RECIPES)
speed-inputs: $(SPEED_REAL) $(SPEED_SHORT) $(SPEED_PROFILES) $(SPEED_SCALED)

# Copies, so that the traces stay true when the workloads are linked again.
$(SPEED)/sqlite $(SPEED)/mariadb-serve: $(SPEED)/%: | $(OUT)/%
	install -D $(OUT)/$* $@

$(SPEED)/functions-5000 $(SPEED)/functions-50000: $(SPEED)/functions-%:
	@mkdir -p $(@D)
	synthesise functions $* | $(CC) -Wl,--emit-relocs -o $@ -x assembler -

$(SPEED)/sqlite.txt: $(SPEED)/sqlite | tools
	trace -i -o $@ $< -m mixed -n 160

$(SPEED)/mariadb-serve.txt: $(SPEED)/mariadb-serve | tools
	trace-mariadb $< $(SPEED)/database >$@

$(SPEED)/functions-%.txt: $(SPEED)/functions-% | tools
	trace -i -o $@ $<

$(SPEED)/short.txt: $(SPEED)/mariadb-serve.txt
	head -n 100 $< >$@

$(SPEED)/pids-%.txt: $(SPEED)/sqlite.txt
	synthesise pids $* $< >$@

$(SPEED)/mappings-%.txt: $(SPEED)/sqlite.txt
	synthesise mappings $* $< >$@

$(SPEED)/profiles/%.fdata:
	@mkdir -p $(@D)
	synthesise profile $* >$@

$(SPEED)/%.perf/perf: $(SPEED)/%.txt
	perf2bolt-text -p $(@D) $<

$(SPEED)/%.bolt: $(SPEED)/%.txt
	perf2bolt-text $(SPEED)/$* $< $(SPEED)/$*.fdata 2>$@.log
	$(BOLT) $(SPEED)/$* -o $@ -data $(SPEED)/$*.fdata --enable-bat $(BOLT_LAYOUT) >>$@.log 2>&1

# $(call stock_perf2bolt,PROGRAM,TEXT).  The text is prepared beforehand and perf is a mere cat.
stock_perf2bolt = 'PATH=$$PWD/$(2).perf:$$PATH $(call STOCK_TOOL,perf2bolt) $(1) \
	-p $(2).perf/perf.data -o out.fdata'
# $(call pipeline,PROGRAM,FILE)
pipeline = lbrmap --bat $(1).bolt $(2) | perf2fdata

define race_conversion
@echo && echo "$(1): $$(($$(wc -c <$(SPEED)/$(1).txt) / 1000000)) MB of text" && echo
@$(SPEED_RACE) perf2bolt $(call stock_perf2bolt,$(1),$(1)) \
	perf2fdata 'perf2fdata --binary $(1) $(1).txt' \
	'lbrmap \| perf2fdata' '$(call pipeline,$(1),$(1).txt)' \
	'wc -l' 'wc -l $(1).txt'
endef

speed-convert: $(SPEED_REAL) | tools
	$(call race_conversion,sqlite)
	$(call race_conversion,mariadb-serve)

speed-start: $(SPEED_SHORT) | tools
	@echo && echo 'MariaDB, with 100 lines of text' && echo
	@$(SPEED_RACE) perf2bolt $(call stock_perf2bolt,mariadb-serve,short) \
		batdump 'batdump --symbols mariadb-serve.bolt' \
		batrev 'batrev mariadb-serve.bolt' \
		lbrmap 'lbrmap --bat mariadb-serve.bolt short.txt' \
		perf2fdata 'perf2fdata --binary mariadb-serve short.txt'

speed-merge: $(SPEED_PROFILES) | tools
	@echo && echo "20 profiles: $$(cat $^ | wc -lc | xargs printf '%s lines, %s bytes')" && echo
	@$(SPEED_RACE) merge-fdata '$(call STOCK_TOOL,merge-fdata) profiles/*.fdata' \
		fdatamerge 'fdatamerge profiles/*.fdata' \
		'wc -l' 'wc -l profiles/*.fdata'

# $(call repeated,COUNT): that many copies of SQLite's text through the pipeline.
repeated = for _ in $$(seq $(1)); do cat sqlite.txt; done | $(call pipeline,sqlite,-)

# $(call race_tenfold,WHAT,COUNT,COMMAND,LARGER-COMMAND)
race_tenfold = @echo && $(SPEED_RACE) '$(2) $(1)' '$(strip $(3))' '$(2)0 $(1)' '$(strip $(4))'

speed-scale: $(SPEED_SCALED) | tools
	$(call race_tenfold,x the text,1,$(call repeated,1),$(call repeated,10))
	$(call race_tenfold,functions,5000,$(call pipeline,functions-5000,functions-5000.txt), \
		$(call pipeline,functions-50000,functions-50000.txt))
	$(call race_tenfold,pids,2000,$(call pipeline,sqlite,pids-2000.txt), \
		$(call pipeline,sqlite,pids-20000.txt))
	$(call race_tenfold,mappings,5000,$(call pipeline,sqlite,mappings-5000.txt), \
		$(call pipeline,sqlite,mappings-50000.txt))

# Under `ulimit -f 0` any write to a file is fatal.  The result must be an exact multiple.
speed-pipe: $(call speed_programs,sqlite) | tools
	@cd $(SPEED) && export copies=$$((10 ** 10 / $$(wc -c <sqlite.txt) + 1)) && \
	echo && echo "$$copies copies of SQLite's text" && echo && \
	race 1 '10 GB' '(ulimit -f 0; $(call repeated,$$copies)) 2> >(cat >&2) | cat >pipe.fdata' && \
	($(call repeated,1)) 2>/dev/null | fdatamerge --weight $$copies - | cmp - pipe.fdata && \
	echo && echo "every count is $$copies times that of one copy"
