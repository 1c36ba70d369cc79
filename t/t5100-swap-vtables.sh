#!/bin/sh
# Virtual calls that go straight to the generation.
. "$(dirname "$0")/test-lib.sh"
. "$TOP/t/swap-lib.sh"
. "$TOP/t/fixtures-generation.sh"

# Without this GCC compares the slot with the function's address, and the slot must stay.
unguessed=-fno-devirtualize-speculatively

# The run-time address of the slot for square::area, the third word of its vtable.
slot_address() {
	base=0
	! readelf -h "$1" | grep -q 'Type: *DYN' ||
		base=0x$(sed -n 's|-.*/app$||p' "/proc/$pid/maps" | head -n 1)
	echo $((base + $(address_of "$1" _ZTV6square) + 16))
}

read_slot() {
	dd if="/proc/$pid/mem" bs=8 skip=$((slot / 8)) count=1 status=none | od -An -tu8 | tr -d ' '
}

# slot_leads_to FILE: it holds the address of square::area in that generation.
slot_leads_to() {
	test "$(read_slot)" -eq $(($(address_of "$1" _ZNK6square4areaEm)))
}

slot_is_original() {
	test "$(read_slot)" -eq "$original"
}

# start KIND
start() {
	app=$(swap_fixture victim gcc "$1" "$unguessed") &&
		layouts=$(layouts_fixture "$app" 22) &&
		start_target "$app/app" &&
		slot=$(slot_address "$app/app") &&
		original=$(read_slot)
}

for kind in pie nopie; do
	test_expect_success ATTACH,BOLT22 "$kind: slots follow each swap, and a rollback restores them" '
		start $kind &&
		for layout in c1 c2; do
			swap "$layouts/$layout" &&
			test "$(reported vtable_slots)" -ge 2 &&
			slot_leads_to "$(reported file)" &&
			ask where &&
			test "${answer#*virtual="$(basename "$(reported file)")"}" != "$answer" ||
			return 1
		done &&
		swap --rollback &&
		slot_is_original &&
		finish_target
	'
done

test_expect_success ATTACH,BOLT22 '--keep-vtables undoes the slots of an earlier swap' '
	start pie &&
	swap "$layouts/c1" &&
	swap --keep-vtables "$layouts/c2" &&
	test "$(reported vtable_slots)" -eq 0 &&
	slot_is_original &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a rollback needs no generation file' '
	start pie &&
	swap "$layouts/c1" &&
	slot_leads_to "$(reported file)" &&
	rm "$(reported file)" &&
	swap --rollback &&
	slot_is_original &&
	finish_target
'

test_expect_success ATTACH,BOLT22 'a slot that holds a hook is left alone' '
	start nopie &&
	kill -STOP $pid &&
	wait_until grep -q "^State:.T" /proc/$pid/status &&
	printf "\\1" | dd of=/proc/$pid/mem bs=1 seek=$((slot + 5)) conv=notrunc status=none &&
	hook=$(read_slot) &&
	swap --rollback &&
	test "$hook" -ne "$original" &&
	test "$(read_slot)" -eq "$hook"
'

test_done
