function __polydra_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l program (realpath (command --search $words[1]))
    set -l helper (dirname $program)/../libexec/polydra/complete
    $helper $program $words[2..] "$current"; or __fish_complete_path "$current"
end

complete --command polydra --no-files --arguments '(__polydra_complete)'
