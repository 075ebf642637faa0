"""What providers' stop values mean, in lower case. The guard has a table of its own, which a test holds to this one."""

from typing import Literal

Cause = Literal["clean", "output_limit", "context_full", "filtered"]

SPELLINGS: dict[Cause, str] = {
    "clean": "stop end_turn stop_sequence completed eos eos_token end complete normal load unload "
    "tool_calls tool_call tool_use function_call",
    "output_limit": "length max_tokens max_output_tokens max_completion_tokens token_limit",
    "context_full": "model_context_window_exceeded model_length",
    "filtered": "content_filter content_filtered refusal guardrail_intervened sensitive error_toxic safety recitation "
    "language blocklist prohibited_content spii model_armor escalation pup_limited_disabled image_safety "
    "image_prohibited_content image_recitation",
}
