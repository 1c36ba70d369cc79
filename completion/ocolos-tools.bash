# Bash completion for all of ocolos-tools.  Options, and the kind of value that each takes, are
# read from the tool's own --help.

_ocolos_tools_options() {
	echo --help --version
	sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$1"
}

_ocolos_tools() {
	local word=$2 previous=$3 help value='' candidates=''
	help=$("$1" --help 2>/dev/null) || return

	# Bash splits --option=value at the equals sign.
	[[ $word != = ]] || word=
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $previous == -[a-z-]* && $help =~ [[:space:][\(]"$previous"\ ([A-Z]+|[a-z]+\|[a-z|]+) ]]; then
		value=${BASH_REMATCH[1]}
	fi

	case $value in
	PID) candidates=$(cd /proc && echo [0-9]*) ;;
	*'|'*) candidates=${value//|/ } ;;
	DIR) compopt +o default -o dirnames 2>/dev/null ;;
	COMMAND) candidates=$(compgen -c -- "$word") ;;
	BOLTED | ELF | FILE | OUT | PROGRAM) ;;
	'') [[ $word != -* ]] || candidates=$(_ocolos_tools_options "$help") ;;
	*) compopt +o default 2>/dev/null ;;
	esac
	# With no candidate, Bash completes file names.
	mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$word")
}

complete -o default -F _ocolos_tools batdump batrev elfrecover fdatadiff fdatamerge lbrmap \
	lbrsample ocolos-loop ocolos-swap perf2fdata
