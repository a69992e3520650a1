#compdef PROGRAM
# Made from its tables when it was built.

# TABLES

_PROGRAM_complete() {
    local -a specs next
    if ((CURRENT <= 3)) && [[ $PREFIX != -* ]] && _PROGRAM_next "${words[2,CURRENT-1]}"; then
        _describe command next
        return
    elif ((CURRENT > 3)) && _PROGRAM_command "$words[2] $words[3]"; then
        shift 2 words
        ((CURRENT -= 2))
    elif ((CURRENT > 2)) && _PROGRAM_command "$words[2]"; then
        shift words
        ((CURRENT--))
    else
        _PROGRAM_command '' || specs=(--help --version)
    fi
    _arguments -S : $specs
}

_PROGRAM_complete "$@"
