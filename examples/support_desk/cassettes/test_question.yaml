interactions:
- request:
    method: POST
    uri: https://api.openai.com/v1/chat/completions
    headers:
      content-type:
      - application/json
    body: '{"model":"gpt-5-mini","messages":[{"role":"user","content":"Can I return a kettle that I have used?"}],"tools":[{"type":"function","function":{"name":"refund","description":"Pay
      money back for an order.","parameters":{"type":"object","properties":{"order_id":{"type":"string"},"amount_cents":{"type":"integer"}},"required":["order_id","amount_cents"]}}}]}'
  response:
    status:
      code: 200
      message: OK
    headers:
      content-type:
      - application/json
    body:
      string: '{"id": "chatcmpl-example3", "object": "chat.completion", "created": 1790000000, "model": "gpt-5-mini",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "Yes, you can return a used kettle,
        as long as it is clean and you send it back within 30 days."}, "finish_reason": "stop"}], "usage": {"prompt_tokens":
        80, "completion_tokens": 25, "total_tokens": 105}}'
version: 1
