# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completion for citadel(1). It never runs citadel, so it cannot wait for the monitor.

_citadel_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_citadel_value() {
	case $1 in
	DIR) _filedir -d ;;
	FILE | OUT | ORDER | PATH | PATH:TAG | PROGRAM) _filedir ;;
	'NAME[=VALUE]') mapfile -t COMPREPLY < <(compgen -e -- "$cur") ;;
	USER) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	GROUP) mapfile -t COMPREPLY < <(compgen -g -- "$cur") ;;
	esac
}

_citadel_boxes() {
	local state=~/.local/state

	[[ ${XDG_STATE_HOME-} == /* ]] && state=$XDG_STATE_HOME
	mapfile -t COMPREPLY < <(builtin cd "$state/citadel/boxes" 2>/dev/null && compgen -d -- "$cur")
}

# Fails unless the word is part of the command that a run is to start.
_citadel_inner_command() {
	local at=1

	while ((++at < cword)); do
		if [[ ${words[at]} == -- ]]; then
			((at++))
			break
		fi
		# In a box, the command always comes after "--".
		[[ ${words[at]} == -* || ${words[1]} == box ]] || break
		[[ ${values[${words[at]}]-} ]] && ((at++))
	done
	((at <= cword)) && [[ ${words[at]} != -* ]] || return
	[[ ${words[1]} != box || ${words[at - 1]} == -- ]] || return
	# Bash's own words are split at each "=" and ":".
	local before offset=0
	printf -v before %s "${words[@]:0:at}"
	while [[ $before ]] && ((offset < COMP_CWORD)); do
		before=${before#"${COMP_WORDS[offset++]}"}
	done
	_command_offset $offset
	return 0
}

_citadel() {
	local cur prev words cword split command options='' operands=''
	local -A values=()

	_init_completion -s -n : || return
	if ((cword == 1)); then
		_citadel_words '@COMMANDS@ help --help --version'
		return
	fi

	command=${words[1]}
	[[ $command == box ]] && ((cword > 2)) && command+=" ${words[2]}"
	case $command in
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
	elif [[ $command == box ]]; then
		_citadel_words '@ACTIONS@'
	elif [[ $command == box\ * && $operands == NAME* ]] && ((cword == 3)); then
		_citadel_boxes
	elif [[ ${words[1]} == tag ]]; then
		((cword == 2)) && _citadel_words 'create list'
	elif [[ ${words[1]} == secret ]]; then
		((cword == 2)) && _citadel_words 'set remove list'
	elif [[ ${words[1]} == key ]]; then
		((cword == 2)) && _citadel_words 'create import public remove list'
	elif [[ $operands == *@(FILE|PATH)* ]]; then
		_filedir
	fi
}

complete -F _citadel citadel
