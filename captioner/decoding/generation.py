"""From the user's options to beam search or sampling."""

import numpy as np
import torch

from captioner.decoding.beam import Guide, Watcher, beam_search
from captioner.decoding.constraints import constraint_for
from captioner.decoding.limits import MAX_LENGTH
from captioner.decoding.options import DecodeOptions
from captioner.decoding.sampling import Decoded, random_choice, roll_out
from captioner.decoding.steps import State, Step
from captioner.runtime.errors import OptionError
from captioner.text.vocabulary import Vocabulary


def generate(
    step: Step,
    state: State,
    vocabulary: Vocabulary,
    options: DecodeOptions,
    usual_max_length: int,
    *,
    salts: list[int] | None = None,
    watch: Watcher | None = None,
    guide: Guide | None = None,
) -> Decoded:
    """Each image's `options.top` captions: the best first, or samples in the order drawn.

    An image's salt joins the seed, so that its samples depend neither on its batch nor on other images' samples.
    Samples are the model's own, so no guide steers them.
    """
    forced = len(vocabulary.split(options.prefix))
    if forced > MAX_LENGTH:
        raise OptionError(f"The prefix has {forced:,} tokens, but may have {MAX_LENGTH}. Shorten it.")
    max_length = options.max_length or max(usual_max_length + forced, options.min_length)
    constrain, steps = constraint_for(options, vocabulary, max_length, state.attention.device), max_length + 1
    if not options.samples:
        beam, penalty = max(options.beam, options.top), options.length_penalty
        return beam_search(
            step,
            state,
            constrain,
            beam=beam,
            steps=steps,
            top=options.top,
            length_penalty=penalty,
            watch=watch,
            guide=guide,
        )
    generators = [
        np.random.default_rng(None if options.seed is None else [options.seed % 2**64, salt])
        for salt in salts or range(len(state.attention))
    ]
    uniforms = torch.from_numpy(
        np.stack([generator.random((options.top, steps), np.float32) for generator in generators])
    )
    choose = random_choice(uniforms.to(state.attention.device), options.temperature, options.top_p)
    return roll_out(step, state, choose, constrain, count=options.top, steps=steps)
