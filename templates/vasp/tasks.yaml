# What makes a run static, a relaxation, MD or vibrations. A preset adds to these under `tasks`.
static: {IBRION: -1, NSW: 0, ISIF: 2}
relax: {IBRION: 2, NSW: 300, ISIF: 2}
cell: {IBRION: 2, NSW: 100, ISIF: 3}
# Nosé–Hoover NVT. NWRITE = 2 and NBLOCK = 1 print the site moments and positions of every step.
md: {IBRION: 0, NSW: 10000, ISIF: 2, MDALGO: 2, SMASS: 0, POTIM: 1, TEBEG: 600, NBLOCK: 1, NWRITE: 2, EDIFF: 1.0e-5}
# Central differences need tighter forces than a relaxation does.
vibrations: {IBRION: 5, NSW: 1, ISIF: 2, NFREE: 2, POTIM: 0.015, EDIFF: 1.0e-7}
