import { parseJson } from 'pillion';

const MAX_REQUESTS = 24;
const SYSTEM_PROMPT = 'You are a brief and helpful assistant. You can read and write files.';

/** The agent's loop: ask the model, run the tools that it calls, and ask again. Each step passes a hook point. */
export class Turn {
  constructor(session, pin, view, signal) {
    const tools = pin
      .list('tools')
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
    const skills = pin.list('skills').filter(({ modelInvocable }) => modelInvocable);
    if (skills.length > 0) tools.push(skillTool(skills));
    Object.assign(this, { session, pin, view, signal, tools, messages: [...session.messages] });
  }

  async answer(input) {
    const { model, path: sessionId, workspaceRoot } = this.session;
    const received = await this.hook('input.receive', { text: input });
    await this.hook('agent.before_start', { model, toolCount: this.tools.length, sessionId });
    const system = await this.hook('system_prompt.build', { prompt: SYSTEM_PROMPT, workspaceRoot });
    this.messages.push({ role: 'user', content: received.payload.text });

    for (let requests = 0; requests < MAX_REQUESTS; requests++) {
      const { text, calls } = await this.#askModel(system.payload.prompt);
      this.messages.push({
        role: 'assistant',
        content: text,
        ...(calls.length > 0 && { tool_calls: calls }),
      });
      if (calls.length === 0) {
        await this.session.writeLog(this.messages);
        const end = await this.hook('turn.end', { text }, { mayRefuse: true });
        if (end.ok) return text;
        this.messages.push({ role: 'user', content: end.reason ?? 'Go on.' });
      }
      for (const call of calls) {
        const result = await this.#runTool(call);
        this.messages.push({ role: 'tool', tool_call_id: call.id, content: result });
        const event = { kind: 'tool_result', text: call.name, detail: result };
        const shown = await this.hook('frontend.event', event, { mayRefuse: true });
        if (shown.ok) this.view.tool?.(shown.payload.text, shown.payload.detail);
      }
    }
    throw new Error(`The model was still at work after ${MAX_REQUESTS} requests.`);
  }

  /** Replaces the messages with the model's summary of them, unless an extension objects. */
  async compact() {
    const plan = { messages: this.messages, guidance: 'Keep names and decisions.' };
    const prepared = await this.hook('compaction.prepare', plan, { mayRefuse: true });
    if (!prepared.ok) return false;
    const { messages, guidance } = prepared.payload;
    const request = { role: 'user', content: `Summarize our conversation. ${guidance}` };
    const { text } = await this.#read({ messages: [...messages, request] });
    const completed = await this.hook('compaction.complete', { summary: text }, { mayRefuse: true });
    if (completed.ok) this.messages = [{ role: 'user', content: `So far: ${completed.payload.summary}` }];
    return completed.ok;
  }

  /** Runs a hook point. A block ends the turn, unless the caller deals with it. */
  async hook(point, payload, { mayRefuse = false } = {}) {
    const result = await this.pin.intercept(point, payload, { signal: this.signal });
    this.view.hook?.(point, result);
    if (!result.ok && !mayRefuse) throw new Error(refusal(result));
    return result;
  }

  async #askModel(prompt) {
    const messages = [{ role: 'system', content: prompt }, ...this.messages];
    const context = await this.hook('context.prepare', { messages });
    const sent = await this.hook('provider.request', { request: { ...context.payload, tools: this.tools } });
    const response = await this.#read(sent.payload.request, this.view.text);
    return (await this.hook('provider.response', response)).payload;
  }

  async #read(request, onText) {
    const response = { text: '', calls: [] };
    for await (const chunk of this.pin.stream(this.session.model, request, { signal: this.signal })) {
      if (chunk.type === 'tool_call') response.calls.push(chunk.toolCall);
      if (chunk.type === 'usage') response.usage = chunk.usage;
      if (chunk.type === 'text' && chunk.text) {
        response.text += chunk.text;
        await onText?.(chunk.text);
      }
    }
    return response;
  }

  /** The text for the model to read. A refusal or a failure is its to hear about, and does not end the turn. */
  async #runTool({ id: callId, name, arguments: input }) {
    const { pin, signal } = this;
    try {
      // JSON.parse would round a long id, and the tool would act on another.
      const args = parseJson(input || '{}', 'arguments');
      if (name === 'use_skill') return (await pin.invoke('skills', args.id, {}, { signal })).text;
      const { content } = await pin.invoke('tools', name, args, { callId, signal });
      return content.map(({ text = '' }) => text).join('\n');
    } catch (error) {
      if (error.code === 'ABORTED' || error.code === 'HOST_STOPPED') throw error;
      return error.message;
    }
  }
}

/** The model sees each skill's description, and gets its text when it asks. */
function skillTool(skills) {
  const list = skills.map(({ id, description }) => `${id}: ${description}`).join('\n');
  const parameters = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
  return { name: 'use_skill', description: `Gives the instructions of a skill.\n${list}`, parameters };
}

function refusal({ by = 'the host', reason = 'No reason was given.' }) {
  return `Refused by ${by}: ${reason}`;
}
