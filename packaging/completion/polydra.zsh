#compdef polydra
local program=${words[1]:c} answer
local -a candidates
if answer=$(${program:A:h}/../libexec/polydra/complete $program "${(@)words[2,CURRENT]}"); then
  candidates=(${(f)answer//$'\t'/:})
  _describe polydra candidates
else
  _files
fi
