# shellcheck shell=bash
# Turns a script's leading options into its variables. Source it once the defaults are set:
#
#     stop_stage=8
#     . utils/parse_options.sh    # --stop-stage 6, --stop_stage 6 or --stop-stage=6 sets stop_stage
#
# "$@" is left holding the positional arguments. Files named by --config are sourced first, so the
# command line wins. --help prints $help_message. Values are text and are never evaluated.

_options_fail() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
    exit 1
}

_options_switches=()
_options_values=()
while [ $# -gt 0 ]; do
    case $1 in
        --help | -h)
            printf '%b\n' "${help_message:-No help is available.}"
            exit 0
            ;;
        --)
            shift
            break
            ;;
        --*=*)
            _options_switches+=("${1%%=*}")
            _options_values+=("${1#*=}")
            shift
            ;;
        --*)
            if [ $# -lt 2 ] || [[ $2 == --* ]]; then
                _options_fail "$1 needs a value"
            fi
            _options_switches+=("$1")
            _options_values+=("$2")
            shift 2
            ;;
        *) break ;;
    esac
done

for ((_options_i = 0; _options_i < ${#_options_switches[@]}; _options_i++)); do
    [ "${_options_switches[_options_i]}" = --config ] || continue
    _options_value=${_options_values[_options_i]}
    if [ ! -r "$_options_value" ] || [ -d "$_options_value" ]; then
        _options_fail "cannot read the config file '$_options_value'"
    fi
    # Given a name without a slash, bash would search PATH first.
    [[ $_options_value == */* ]] || _options_value=./$_options_value
    # shellcheck source=/dev/null
    . "$_options_value"
done

for ((_options_i = 0; _options_i < ${#_options_switches[@]}; _options_i++)); do
    _options_switch=${_options_switches[_options_i]}
    _options_value=${_options_values[_options_i]}
    _options_name=${_options_switch#--}
    _options_name=${_options_name//-/_}
    # The name is checked before it is looked up, because bash evaluates a subscript such as a[...].
    if [[ ! $_options_name =~ ^[A-Za-z][A-Za-z0-9_]*$ ]] || [ -z "${!_options_name+set}" ]; then
        [ "$_options_name" = config ] && continue
        _options_fail "unknown option $_options_switch (see --help)"
    fi
    if [[ ${!_options_name} =~ ^(true|false)$ && ! $_options_value =~ ^(true|false)$ ]]; then
        _options_fail "$_options_switch takes true or false, got '$_options_value'"
    fi
    printf -v "$_options_name" %s "$_options_value"
done

unset -f _options_fail
unset _options_switches _options_values _options_i _options_switch _options_name _options_value
