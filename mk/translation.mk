.PHONY: demo-translate
demo-translate: all oracle
	@$(MAKE) --no-print-directory -C experiments translation
