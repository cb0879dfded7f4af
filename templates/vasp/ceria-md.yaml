# Born–Oppenheimer dynamics of the same slabs. A campaign's NSW and POTIM are the length and time step of its MD.
like: ceria
steps_of: [md]
