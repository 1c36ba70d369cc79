# How right, how general and how fast elfrecover is.  docs/recovery.md has the methods and the results.

## recovery-oracle: elfrecover against the linker's own relocations (3 minutes, 7 with SQLITE_AMALGAMATION)
## recovery-survey: elfrecover and llvm-bolt over this machine's programs and libraries (2 minutes)
## recovery-speed: the time and memory of elfrecover and llvm-bolt on RECOVERY_SERVER (2 minutes)

SQLITE_AMALGAMATION =
SURVEY_FILES = 600
SURVEY_LARGEST_KIB = 1024
RECOVERY_SERVER = /usr/sbin/mariadbd
RECOVERY_PROFILE =

.PHONY: recovery-oracle recovery-survey recovery-speed

recovery-oracle: | tools
	@$(MAKE) --no-print-directory -s -C $(TOP) build/t/helper/compare-recovered
	@./recovery-oracle $(OUT)/recovery-oracle $(SQLITE_AMALGAMATION)

recovery-survey: | tools
	@./recovery-survey $(OUT)/recovery-survey $(BOLT) $(SURVEY_FILES) $(SURVEY_LARGEST_KIB)

recovery-speed: | tools
	@./recovery-speed $(OUT)/recovery-speed $(BOLT) $(RECOVERY_SERVER) $(RECOVERY_PROFILE)
