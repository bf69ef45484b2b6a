"""What transformers gives a decoding loop, and what that collects on its way."""

from typing import Any

from torch import Tensor

from myops.inference.generation.processors import Criteria, Processors


class Job:
    def __init__(
        self,
        model: Any,
        tokens: Tensor,
        inputs: dict[str, Any],
        options: dict[str, Any],
        vocabulary: int,
    ) -> None:
        """`inputs` are the model's further arguments, and `options` the loop's."""
        self.model, self.inputs, self.options = model, inputs, options
        self.vocabulary = vocabulary
        self.has_encoder = model.config.is_encoder_decoder
        self.tokens = tokens.long().numpy()
        self.config = config = options["generation_config"]
        self.streamer = options.get("streamer")
        self.processors = Processors(options["logits_processor"], vocabulary)
        self.criteria = Criteria(options["stopping_criteria"])
        self.scores: Any = () if config.return_dict_in_generate and config.output_scores else None
        self.logits: Any = () if config.return_dict_in_generate and config.output_logits else None

    def note_logits(self, logits: Tensor) -> None:
        if self.logits is not None:
            self.logits += (logits.clone(),)

    def note_scores(self, scores: Tensor) -> None:
        if self.scores is not None:
            self.scores += (scores.clone(),)
