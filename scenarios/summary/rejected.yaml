format: 1
summary: The request for a summary gets an HTTP 400, however often it is sent.
evidence: synthetic
compaction:
  window: 990000
  fault:
    end: http_error
    status: 400
    times: forever
turns:
  - {input_tokens: 20000, calls: [{tool: write, args: {path: bed-01.txt, content: &page "The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain. The bed by the wall gets sun from noon, and its soil is light and quick to drain.\n"}}]}
  - {input_tokens: 60000, calls: [{tool: write, args: {path: bed-02.txt, content: *page}}]}
  - {input_tokens: 100000, calls: [{tool: write, args: {path: bed-03.txt, content: *page}}]}
  - {input_tokens: 115000, calls: [{tool: write, args: {path: bed-04.txt, content: *page}}]}
  - {input_tokens: 125000, calls: [{tool: write, args: {path: bed-05.txt, content: *page}}]}
  - {input_tokens: 170000, calls: [{tool: write, args: {path: bed-06.txt, content: *page}}]}
  - {input_tokens: 190000, calls: [{tool: write, args: {path: bed-07.txt, content: *page}}]}
  - {input_tokens: 197000, calls: [{tool: write, args: {path: bed-08.txt, content: *page}}]}
  - {input_tokens: 380000, calls: [{tool: write, args: {path: bed-09.txt, content: *page}}]}
  - {input_tokens: 900000, calls: [{tool: write, args: {path: bed-10.txt, content: *page}}]}
  - {input_tokens: 990000, calls: [{tool: write, args: {path: bed-11.txt, content: *page}}]}
  - {input_tokens: 990000, calls: [{tool: write, args: {path: bed-12.txt, content: *page}}]}
  - text: Done.
