# The Valgrind tool behind t/helper/trace.  It is linked with Valgrind's core and no C library,
# so the user's flags, a sanitizer's above all, do not apply to it.

ORACLE = $(BUILD)/t/helper/branches-amd64-linux
ORACLE_CPPFLAGS = -isystem /usr/include/valgrind -DVGA_amd64 -DVGO_linux -DVGP_amd64_linux
ORACLE_CFLAGS = -std=gnu11 -O2 $(WARNINGS) -Wno-unused-parameter -fno-stack-protector \
	-fno-builtin -fno-pie
ORACLE_LDFLAGS = -no-pie -static -nostdlib -u _start -Wl,--wrap=vgPlain_di_notify_mmap \
	-Wl,-Ttext-segment=$$(pkg-config --variable=valt_load_address valgrind)

$(ORACLE): t/helper/valgrind/branches.c mk/oracle.mk
	@mkdir -p $(@D)
	gcc $(ORACLE_CPPFLAGS) $(ORACLE_CFLAGS) $(ORACLE_LDFLAGS) -o $@ $< \
		$$(pkg-config --libs valgrind) -lgcc-sup-amd64-linux

.PHONY: oracle
oracle: $(ORACLE) $(BUILD)/t/helper/edges
test-programs: oracle
LINT_CPPFLAGS += $(ORACLE_CPPFLAGS)
