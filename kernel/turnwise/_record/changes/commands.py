"""Which shell commands are known to change nothing. Any that is not understood here may change anything."""

import itertools
import re
import shlex

# No option of these writes a file or starts a program.
_READERS = {"basename", "cat", "cd", "cksum", "cmp", "comm", "cut", "df", "diff", "dirname", "du", "echo", "false"}
_READERS |= {"grep", "head", "id", "jq", "ls", "md5sum", "nl", "nproc", "paste", "ps", "pwd", "realpath", "seq"}
_READERS |= {"sha256sum", "sleep", "stat", "tac", "tail", "test", "tr", "true", "uname", "wc", "which", "whoami"}
# These only read with no other options than the ones that match.
_READERS_WITH = {
    "find": r"-(i?name|i?path|type|(max|min)depth|size|newer|m(time|min)|empty|not|[ao]|print0?|prune|\d+\w?)",
    "sort": r"-[bfghnruV]+|-[kt].*",
    "rg": r"-[A-Za-y]+\d*|--(files|glob|type|count|hidden)",
}
_GIT_READERS = {"blame", "diff", "log", "ls-files", "rev-parse", "show", "status"}
_SEPARATORS = {"|", "||", "&&", ";"}
_DISCARDING = re.compile(r"(?<!\S)(?:[12&]?> ?/dev/null|2>&1)(?![^\s;|])")


def is_read_only(command: str) -> bool:
    command = _DISCARDING.sub("", command.strip()).replace("\n", " ; ")
    if re.search(r"[`${\\]", command):  # what the shell makes of these is not in the text
        return False
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return False
    if any(word not in _SEPARATORS and re.fullmatch(r"[();<>|&]+", word) for word in words):
        return False
    parts = [list(part) for is_gap, part in itertools.groupby(words, _SEPARATORS.__contains__) if not is_gap]
    has_quoted_separator = re.search(r"""['"][|&;]+['"]""", command)  # which looks like any other by now
    return not has_quoted_separator and all(map(_only_reads, parts))


def _only_reads(words: list[str]) -> bool:
    program, options = words[0], [word for word in words[1:] if word.startswith("-")]
    if program == "git":
        return not _GIT_READERS.isdisjoint(words[1:2]) and not any(it.startswith(("--ou", "--ex")) for it in options)
    if program == "sed":
        return options == ["-n"] and re.fullmatch(r"-n \d+(,\d+)?p", " ".join(words[1:3])) is not None
    if program in _READERS_WITH:
        return all(re.fullmatch(_READERS_WITH[program], option) for option in options)
    return program in _READERS or words in (["uniq"], ["uniq", "-c"], ["date"])
