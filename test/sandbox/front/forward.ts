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
  const upstream = httpRequest(`http://${to.host}`, { method: request.method, path: to.path, headers });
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
  if (to.body) upstream.end(to.body);
  else request.pipe(upstream);
}
