# shellcheck shell=sh
# Little-endian words of 32 bits, each below 256.
words() {
	for word; do
		printf '%b\0\0\0' "\\0$(printf %o "$word")"
	done
}

words 1 64 0 0 0 0 0 >empty
words 1 64 0 2 16 0 32 0 48 0 96 0 1 80 0 1 0 1 16 0 40 0 1 16 0 32 0 >each-list
words 2 64 0 0 0 0 1 16 0 32 0 1 200 0 16 0 1 16 0 32 0 >with-slots
