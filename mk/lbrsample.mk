# The unit tests of lbrsample's emulator link with its parts.
$(BUILD)/t/unit/emulate $(BUILD)/t/unit/emulable: \
	$(filter-out %/main.o,$(call objects_of,lbrsample))
