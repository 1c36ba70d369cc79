# shellcheck shell=sh
# A profile with every key.
cat >profile <<'END'
---
header:
  profile-version: 1
  binary-name:     "a\tb"
  binary-build-id: '<unknown>'
  profile-flags:   [ lbr, memevent ]
  profile-origin:  here
  profile-events:  ''
  dfs-order:       false
  hash-func:       xxh3
functions:
  - name:            'work/1'
    fid:             4
    hash:            0x12AB
    exec:            30
    extern:          2
    nblocks:         3
    blocks:
      - bid:             0
        insns:           2
        hash:            0x7
        exec:            30
        events:          1
        calls:           [ { off: 0x4, fid: 7, disc: 1, cnt: 10, mis: 1 } ]
        succ:            [ { bid: 2, cnt: 20 }, { bid: 1, cnt: 10, mis: 3 } ]
        probes:          [ { blx: 1 } ]
...
END
cat profile profile >two
