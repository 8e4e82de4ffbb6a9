# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completion for citadel(1). It never runs citadel, so it cannot wait for the monitor.

_citadel_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_citadel_value() {
	case $1 in
	DIR) _filedir -d ;;
	FILE | OUT | ORDER | PATH | PROGRAM) _filedir ;;
	USER) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	GROUP) mapfile -t COMPREPLY < <(compgen -g -- "$cur") ;;
	esac
}

# Fails unless the word is part of the command that "citadel run" is to start.
_citadel_inner_command() {
	local at=1

	while ((++at < cword)); do
		if [[ ${words[at]} == -- ]]; then
			((at++))
			break
		fi
		[[ ${words[at]} == -* ]] || break
		[[ ${values[${words[at]}]-} ]] && ((at++))
	done
	((at <= cword)) && [[ ${words[at]} != -* ]] || return
	# Bash's own count of words has "=" as one.
	local word extra=0
	for word in "${words[@]:0:at}"; do
		[[ $word == --*=?* ]] && ((extra += 2))
	done
	_command_offset $((at + extra))
	return 0
}

_citadel() {
	local cur prev words cword split options='' operands=''
	local -A values=()

	_init_completion -s || return
	if ((cword == 1)); then
		_citadel_words '@COMMANDS@ help --help --version'
		return
	fi

	case ${words[1]} in
	# @CASES@
	help) _citadel_words '@COMMANDS@' && return ;;
	*) return ;;
	esac

	if [[ $operands == *CMD* ]] && _citadel_inner_command; then
		return
	elif [[ $prev == -* && ${values[$prev]-} ]]; then
		_citadel_value "${values[$prev]}"
	elif [[ $split == true ]]; then
		return
	elif [[ $cur == -* ]]; then
		_citadel_words "$options --help"
	elif [[ ${words[1]} == tag ]]; then
		((cword == 2)) && _citadel_words 'create list'
	elif [[ ${words[1]} == secret ]]; then
		((cword == 2)) && _citadel_words 'set remove list'
	elif [[ $operands == *@(FILE|PATH)* ]]; then
		_filedir
	fi
}

complete -F _citadel citadel
