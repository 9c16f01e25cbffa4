# shellcheck shell=bash
# Completion for contrace. It reads the commands, options and choices from --help.

_contrace() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split help value offered i
    _init_completion -s || return
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [ "${COMP_WORDS[i]}" = -- ]; then
            _command_offset $((i + 1))
            return
        fi
    done

    __expand_tilde_by_ref 'words[0]'
    help=$("${words[0]}" --help)
    [[ $prev == -* && ${help#*Options:} =~ \ "$prev"\ ([^ ,]+) ]] && value=${BASH_REMATCH[1]}
    case ${value:-} in
    PID) _pids ;;
    FILE) _filedir ;;
    DIR) _filedir -d ;;
    *\|*) offered=${value//|/ } ;;
    ?*) ;;
    *)
        if [[ $cur == -* ]]; then
            offered=$(grep -oE -- ' --[a-z][a-z-]*| -[a-z]\b' <<< "$help" | sort -u)
        elif [[ $help =~ contrace\ "${words[1]}"\ [^$'\n']*(FILE|LOG) && $cword -gt 1 && ${words[1]} != -* ]]; then
            _filedir
        else
            offered=$("${words[0]}" list --json | sed -n 's/^{"type":"contract","name":"\([^"]*\)".*/\1/p')
            ((cword > 1)) || offered+=" $(sed -n 's/^  contrace \([a-z]\+\) .*/\1/p' <<< "$help")"
        fi
        ;;
    esac
    [ -z "${offered:-}" ] || mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$cur")
}

complete -F _contrace contrace
