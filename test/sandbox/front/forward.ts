import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';

export interface Forwarded {
  readonly host: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  /** Given if the request's body has been read already. Otherwise it is streamed. */
  readonly body?: Buffer;
}

/** Passes a request on and streams the answer back. If either side breaks off, so does the other. */
export function forward(request: IncomingMessage, response: ServerResponse, to: Forwarded): void {
  const headers = { ...to.headers };
  // The front has answered `Expect` itself, and connections are its own business.
  delete headers.expect;
  delete headers.connection;
  // MinIO hangs up when it refuses a write. So no connection is used twice, and a body is sent only once it is asked
  // for: the reset that an unread body causes could overtake the answer.
  const streamsBody = !to.body && (Number(headers['content-length']) > 0 || 'transfer-encoding' in headers);
  if (streamsBody) headers.expect = '100-continue';
  const upstream = httpRequest(`http://${to.host}`, { method: request.method, path: to.path, headers, agent: false });
  upstream.on('response', (answer) => {
    const answerHeaders = { ...answer.headers };
    delete answerHeaders.connection;
    response.writeHead(answer.statusCode ?? 502, answerHeaders);
    pipeline(answer, response, () => undefined);
  });
  upstream.on('error', () => {
    if (!response.headersSent) response.destroy();
  });
  response.on('close', () => {
    // A refusal can come before the whole body has, and the rest must be drained for the connection to be used again.
    if (!upstream.writableEnded || !response.writableFinished) upstream.destroy();
    request.unpipe(upstream).resume();
  });
  if (streamsBody) upstream.once('continue', () => request.pipe(upstream));
  else upstream.end(to.body);
}
