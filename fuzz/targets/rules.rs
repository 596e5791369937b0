#![no_main]

eggshade_fuzz::target!(rules);
