# shellcheck shell=bash disable=SC2154
# Completion for PROGRAM, made from its tables when it was built.

# TABLES

_PROGRAM_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$current")
}

# The shell's own completion of paths knows about quoting and ~.
_PROGRAM_offer_files() {
    compopt -o default 2>/dev/null
}

_PROGRAM() {
    local current=$2 word words=()
    local options='' valued='' kind_at=0 takes_files=0 next=''
    COMPREPLY=()
    # COMP_WORDS is also split at = and :, which selectors are full of.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    local typed=${words[-1]%.}
    words=("${words[@]:1:${#words[@]}-2}")

    if ((${#words[@]} < 2)) && [[ $typed != -* ]] && _PROGRAM_next "${words[0]-}"; then
        _PROGRAM_offer "$next"
        return 0
    elif ((${#words[@]} > 1)) && _PROGRAM_command "${words[0]} ${words[1]}"; then
        words=("${words[@]:2}")
    elif _PROGRAM_command "${words[0]-}"; then
        words=("${words[@]:1}")
    else
        _PROGRAM_command '' || options='--help --version'
    fi

    local position=1 awaiting=''
    for word in "${words[@]}"; do
        if [[ $awaiting ]]; then
            awaiting=''
        elif [[ $word == -- ]]; then
            _PROGRAM_offer_files
            return 0
        elif [[ " $valued" == *" $word="* ]]; then
            awaiting=$word
        elif [[ $word != -?* ]]; then
            ((position++))
        fi
    done
    [[ $awaiting || $typed != --*=* ]] || awaiting=${typed%%=*}

    if [[ $awaiting ]]; then
        local values=" $valued "
        values=${values#*" $awaiting="} && values=${values%% *}
        if [[ $values == / ]]; then _PROGRAM_offer_files; else _PROGRAM_offer "${values//,/ }"; fi
    elif [[ $typed == -* ]]; then
        _PROGRAM_offer "$options"
    elif ((position == kind_at)); then
        _PROGRAM_offer "$_PROGRAM_kinds"
    elif ((takes_files)); then
        _PROGRAM_offer_files
    fi
    return 0
}

complete -F _PROGRAM PROGRAM
