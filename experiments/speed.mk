## speed: all of the speed-* recipes
## speed-inputs: only make their inputs (5 GB)
## speed-data: perf2fdata beside stock perf2bolt and its perf, on perf.data of SQLite and MariaDB
## speed-convert: perf2fdata and lbrmap beside stock perf2bolt, on the same as text
## speed-start: the time and memory that each filter needs to start on MariaDB
## speed-merge: fdatamerge beside stock merge-fdata, on 20 large profiles
## speed-scale: ten times the input, functions, pids and mappings
## speed-against: the filters beside those in the directory BASELINE
## speed-pipe: 10 GB through a pipe, with no file

SPEED = $(OUT)/speed
SPEED_ROUNDS ?= 5
SPEED_PROGRAMS ?= sqlite mariadbd
SPEED_RACE = cd $(SPEED) && race $(SPEED_ROUNDS)
SPEED_RECIPES = $(addprefix speed-,data convert start merge scale pipe)
STOCK_TOOL = $(shell $(TOP)/scripts/find-bolt $(1))

speed_programs = $(foreach program,$(1),$(addprefix $(SPEED)/$(program),.txt .bolt))
SPEED_DATA = $(SPEED_PROGRAMS:%=$(SPEED)/%.data)
SPEED_REAL = $(call speed_programs,$(SPEED_PROGRAMS)) $(SPEED_PROGRAMS:%=$(SPEED)/%.perf/perf)
SPEED_SHORT = $(SPEED)/mariadbd.bolt $(SPEED)/short.txt $(SPEED)/short.perf/perf
SPEED_PROFILES = $(patsubst %,$(SPEED)/profiles/%.fdata,$(shell seq 20))
SPEED_SCALED = $(call speed_programs,sqlite functions-5000 functions-50000) \
	$(addprefix $(SPEED)/,$(addsuffix .txt,pids-2000 pids-20000 mappings-5000 mappings-50000))

.PHONY: speed speed-inputs speed-against $(SPEED_RECIPES)
speed: $(SPEED_RECIPES)
speed-inputs: $(SPEED_DATA) $(SPEED_REAL) $(SPEED_SHORT) $(SPEED_PROFILES) $(SPEED_SCALED)

# A copy, so that the trace stays true when the workload is linked again.
$(SPEED)/sqlite: | $(OUT)/sqlite
	install -D $(OUT)/sqlite $@

# perf2bolt knows a program by its file's name, so the recovered copy keeps it.
$(SPEED)/mariadbd: | tools
	@mkdir -p $(@D)
	elfrecover -o $@ /usr/sbin/mariadbd

$(SPEED)/functions-5000 $(SPEED)/functions-50000: $(SPEED)/functions-%:
	@mkdir -p $(@D)
	synthesise functions $* | $(CC) -Wl,--emit-relocs -o $@ -x assembler -

$(SPEED)/sqlite.txt: $(SPEED)/sqlite | tools
	trace -i -o $@ $< -m mixed -n 160

$(SPEED)/mariadbd.txt: $(SPEED)/mariadbd | tools
	sample-server mariadb 8 >$@.sampled
	synthesise samples 250000 $@.sampled >$@

# A sample of 32 branches takes 816 bytes.
$(SPEED)/%.data: $(SPEED)/%.txt | tools
	$(MAKE) --no-print-directory -s -C $(TOP) build/t/helper/write-perf-data
	synthesise samples 640000 $< | write-perf-data -o $@

$(SPEED)/functions-%.txt: $(SPEED)/functions-% | tools
	trace -i -o $@ $<

$(SPEED)/short.txt: $(SPEED)/mariadbd.txt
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
	perf2fdata $(SPEED)/$* $< -o $(SPEED)/$*.fdata 2>$@.log
	$(BOLT) $(SPEED)/$* -o $@ -data $(SPEED)/$*.fdata $$(ocolos-swap --bolt-flags $(SPEED)/$*) \
		>>$@.log 2>&1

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

define race_data
@echo && echo "$(1): $$(($$(wc -c <$(SPEED)/$(1).data) / 1000000)) MB of perf.data" && echo
@$(SPEED_RACE) perf2bolt '$(call STOCK_TOOL,perf2bolt) $(1) -p $(1).data -o stock.fdata' \
	perf2fdata 'perf2fdata $(1) -p $(1).data -o ours.fdata' \
	'wc -l' 'wc -l $(1).data'
@cd $(SPEED) && echo && fdatadiff --binary $(1) --top 0 stock.fdata ours.fdata

endef

speed-data: $(SPEED_DATA) | tools
	$(foreach program,$(SPEED_PROGRAMS),$(call race_data,$(program)))

speed-convert: $(SPEED_REAL) | tools
	$(foreach program,$(SPEED_PROGRAMS),$(call race_conversion,$(program)))

speed-start: $(SPEED_SHORT) | tools
	@echo && echo 'MariaDB, with 100 lines of text' && echo
	@$(SPEED_RACE) perf2bolt $(call stock_perf2bolt,mariadbd,short) \
		batdump 'batdump --symbols mariadbd.bolt' \
		batrev 'batrev mariadbd.bolt' \
		lbrmap 'lbrmap --bat mariadbd.bolt short.txt' \
		perf2fdata 'perf2fdata --binary mariadbd short.txt'

speed-merge: $(SPEED_PROFILES) | tools
	@echo && echo "20 profiles: $$(cat $^ | wc -lc | xargs printf '%s lines, %s bytes')" && echo
	@$(SPEED_RACE) merge-fdata '$(call STOCK_TOOL,merge-fdata) profiles/*.fdata' \
		fdatamerge 'fdatamerge profiles/*.fdata' \
		'wc -l' 'wc -l profiles/*.fdata'

# $(call race_baseline,NAME,COMMAND)
race_baseline = @echo && $(SPEED_RACE) '$(1), before' 'PATH=$(abspath $(BASELINE)):$$PATH; $(2)' '$(1)' '$(2)'

speed-against: $(call speed_programs,sqlite) $(wordlist 1,2,$(SPEED_PROFILES)) | tools
	@test -x '$(BASELINE)/lbrmap' || { echo 'set BASELINE to the bin of another build' >&2; exit 2; }
	$(call race_baseline,perf2fdata,perf2fdata --binary sqlite sqlite.txt)
	$(call race_baseline,lbrmap,lbrmap --bat sqlite.bolt sqlite.txt)
	$(call race_baseline,fdatamerge,fdatamerge profiles/1.fdata profiles/2.fdata)
	$(call race_baseline,fdatadiff,fdatadiff profiles/1.fdata profiles/2.fdata)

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
