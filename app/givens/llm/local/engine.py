"""Drive OpenVINO's continuous batching pipeline from the event loop.

Jobs wait in two lanes, one-token jobs and the rest, and each lane has one prompt being read at a time. The pipeline
looks for a cached prefix only when a job is added, so prompts added together would each read their shared prefix. It
also reads prompts in order, so a one-token job would wait for every prompt ahead of it.
"""

import asyncio
import itertools
import json
import logging
import secrets
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from givens.llm.local.architecture import Architecture
from givens.llm.local.convert import VOCABULARY_FILE
from givens.llm.local.errors import EngineError, RequestError
from givens.llm.local.grammar import Grammars
from givens.llm.local.job import Job
from givens.llm.local.runtime import genai, ov

logger = logging.getLogger(__name__)

TOKENS_PER_STEP = 256
MAX_GENERATIONS = 48
# Above this share of the KV cache, a new job would make the pipeline evict running ones and read them again.
MAX_CACHE_PERCENT = 85
# Enough passes of the event loop for a request to get from its socket to a lane, or a token to its socket.
LOOP_PASSES_PER_STEP = 16

CPU_SETTINGS = {
    # With f32 the matrix products run on 8-bit integer instructions, which is faster than bf16.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "128",
    "KV_CACHE_PRECISION": "u8",
    # The proxy shares these cores, and a pinned thread cannot move away from it.
    "ENABLE_CPU_PINNING": False,
}


class Engine:
    def __init__(self, folder: Path, cache_gb: int) -> None:
        self.architecture = Architecture.model_validate_json((folder / "config.json").read_bytes())
        self._folder = folder
        self._cache_gb = cache_gb
        self._vocabulary = genai.Tokenizer(folder / VOCABULARY_FILE)
        self._grammars = Grammars(self.architecture, self._vocabulary)
        self._pipeline = self._load()
        self._ids = itertools.count()
        self._short: deque[Job] = deque()
        self._long: deque[Job] = deque()
        self._running: dict[Job, Any] = {}
        self._submitted = asyncio.Event()

    @contextmanager
    def running(self, job: Job) -> Iterator[None]:
        """Queue `job`, and cancel what is left of it on the way out."""
        (self._short if job.is_short else self._long).append(job)
        self._submitted.set()
        try:
            yield
        finally:
            job.cancelled = True

    async def run(self) -> None:
        """Serve jobs until cancelled. Only this task touches the pipeline."""
        while True:
            self._admit(self._short)
            self._admit(self._long)
            if self._pipeline.has_non_finished_requests():
                await self._step()
            elif not (self._short or self._long):
                self._submitted.clear()
                await self._submitted.wait()
            # A step holds the interpreter's lock, so connections are served only in between.
            for _ in range(LOOP_PASSES_PER_STEP):
                await asyncio.sleep(0)

    def _load(self) -> Any:
        scheduler = genai.SchedulerConfig()
        scheduler.cache_size = self._cache_gb
        scheduler.enable_prefix_caching = True
        scheduler.max_num_batched_tokens = TOKENS_PER_STEP
        return genai.ContinuousBatchingPipeline(self._folder, self._vocabulary, scheduler, "CPU", **CPU_SETTINGS)

    def _admit(self, lane: deque[Job]) -> None:
        while lane and lane[0].cancelled:
            lane.popleft()
        if not lane or not self._has_room_for(lane[0]):
            return
        job = lane.popleft()
        prompt = ov.Tensor(np.array([job.prompt], np.int64))
        try:
            self._running[job] = self._pipeline.add_request(next(self._ids), prompt, self._config(job))
        except RequestError as error:
            job.finish(error)
        except RuntimeError as error:
            job.finish(RequestError(f"The engine refused the request: {str(error).strip().splitlines()[-1]}"))

    def _has_room_for(self, job: Job) -> bool:
        peers = [other for other in self._running if other.is_short == job.is_short]
        if not peers:
            return True
        return (
            all(peer.started for peer in peers)
            and len(peers) < MAX_GENERATIONS
            and self._pipeline.get_metrics().cache_usage < MAX_CACHE_PERCENT
        )

    def _config(self, job: Job) -> Any:
        config = genai.GenerationConfig(max_new_tokens=job.max_tokens)
        config.set_eos_token_id(self.architecture.eos_token_id)
        if job.rank:
            # The pipeline has no top-k logprobs, but the beams of a one-step search are the likeliest tokens.
            config.num_beams = config.num_return_sequences = max(job.rank, 2)
            config.ignore_eos = True
        elif job.temperature > 0 and job.top_p > 0:
            config.do_sample = True
            config.temperature = job.temperature
            config.top_p = job.top_p
            config.rng_seed = secrets.randbits(32) if job.seed is None else job.seed % 2**32
        if job.schema is not None:
            config.structured_output_config = self._grammars.constraint(json.dumps(job.schema))
        return config

    async def _step(self) -> None:
        for job, handle in self._running.items():
            if job.cancelled:
                handle.cancel()
        try:
            await asyncio.to_thread(self._pipeline.step)
        except RuntimeError:
            logger.exception("A step failed, so the model is being loaded again")
            for job in self._running:
                job.finish(EngineError("The local model failed while generating."))
            self._running.clear()
            del self._pipeline
            self._pipeline = self._load()
        self._running = {job: handle for job, handle in self._running.items() if _deliver(job, handle)}


def _deliver(job: Job, handle: Any) -> bool:
    """Pass on what the last step produced, and say whether the job is still running."""
    while handle.can_read():
        outputs = [output for output in handle.read().values() if output.generated_ids]
        if job.rank and outputs:
            ranking = [(output.generated_ids[0], output.generated_log_probs[0]) for output in outputs]
            job.ranking = sorted(ranking, key=lambda entry: -entry[1])
            job.emit(job.ranking[0][0])
        else:
            for output in outputs:
                for token in output.generated_ids:
                    job.emit(token)
    status = handle.get_status()
    if status == genai.GenerationStatus.RUNNING:
        return True
    out_of_memory = status == genai.GenerationStatus.IGNORED
    job.finish(EngineError("The request does not fit in the KV cache: raise --cache-gb.") if out_of_memory else None)
    return False
