//! A stand-in for the agents' models, on a loopback port. A test scripts what it does about each prompt.

mod dialect;

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use dialect::Dialect;
use serde_json::{Value, json};

/// What the model says when it has nothing left to do.
pub const REPORT: &str = "The mock model has finished.";

/// The tokens that the model says each answer has taken in, and put out.
pub const TOKENS: [u64; 2] = [1000, 10];

/// One answer of the model.
#[derive(Clone, Debug)]
pub enum Move {
    /// Calls the agent's shell tool.
    Run(String),
    /// Calls the tool whose name ends so, with these arguments.
    Call(&'static str, Value),
    /// Ends the turn with these words.
    Say(String),
    /// Answers with an HTTP 400.
    Fail,
    /// Ends the turn once [`Model::release`] has been called. Other requests are answered meanwhile.
    Stall,
    /// Answers with an HTTP 503 until then, which has the agent try again.
    Overload,
}

/// One request, whatever API it came through.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The model that was asked for.
    pub model: String,
    /// The system prompt.
    pub instructions: String,
    /// The user's texts, oldest first, with those that the agent adds in the user's name.
    pub prompts: Vec<String>,
    /// What tools returned, each with the number of prompts before it.
    pub results: Vec<(usize, String)>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// When it came.
    pub at: Option<SystemTime>,
    /// Whether it got an answer, and not an error.
    pub was_served: bool,
}

/// The running model. It stops when dropped.
#[derive(Debug)]
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Debug, Default)]
struct State {
    scripts: Vec<(String, Vec<Move>)>,
    requests: Vec<Request>,
    is_paused: bool,
    /// The second at which the plan's limit is reset.
    limited_until: u64,
    is_released: bool,
    is_stopped: bool,
}

impl Request {
    /// How many of its prompts hold `words`.
    pub fn count(&self, words: &str) -> usize {
        self.prompts.iter().filter(|prompt| prompt.contains(words)).count()
    }
}

impl Model {
    /// Starts a model that answers every prompt with [`REPORT`].
    pub fn start() -> io::Result<Self> {
        Self::start_at(Ipv4Addr::LOCALHOST)
    }

    /// The same at another address, in a network that the test has made.
    pub fn start_at(address: Ipv4Addr) -> io::Result<Self> {
        let listener = TcpListener::bind((address, 0))?;
        let model = Self { address: listener.local_addr()?, shared: Arc::default() };
        let shared = Arc::clone(&model.shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.lock().is_stopped) {
                let shared = Arc::clone(&shared);
                // An agent that is killed hangs up in mid-request, which is no fault.
                thread::spawn(move || shared.serve(&stream).ok());
            }
        });
        Ok(model)
    }

    /// Its root, such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Makes these moves, one for each request, after a prompt that holds `words`.
    pub fn on(&self, words: &str, moves: impl IntoIterator<Item = Move>) {
        self.shared.lock().scripts.push((words.to_owned(), moves.into_iter().collect()));
    }

    /// Keeps every answer back, or lets them go again.
    pub fn set_paused(&self, is_paused: bool) {
        self.shared.lock().is_paused = is_paused;
        self.shared.woken.notify_all();
    }

    /// Answers every request with the limit of a plan, until this time.
    pub fn limit_until(&self, reset: SystemTime) {
        self.shared.lock().limited_until = seconds(reset);
    }

    /// Ends every [`Move::Stall`] and [`Move::Overload`], now and from now on.
    pub fn release(&self) {
        self.shared.lock().is_released = true;
        self.shared.woken.notify_all();
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.lock().is_stopped = true;
        self.shared.woken.notify_all();
        // Wakes the listener.
        TcpStream::connect(self.address).ok();
    }
}

impl State {
    /// The script of the latest prompt that has one goes on from where the tools' results have got
    /// to. So the model keeps no state, and a repeated request gets the same answer.
    fn next_move(&self, request: &Request, turn_start: usize) -> Move {
        let of_turn = request.prompts.iter().enumerate().skip(turn_start);
        let next = of_turn.rev().find_map(|(place, prompt)| {
            let (_, moves) = self.scripts.iter().find(|(words, _)| prompt.contains(words))?;
            Some(moves.get(request.results.iter().filter(|(after, _)| *after > place).count()))
        });
        match next.flatten() {
            // Agents also ask for titles and summaries, in requests that offer no tools.
            Some(Move::Run(_) | Move::Call(..)) if request.tools.is_empty() => None,
            next => next.cloned(),
        }
        .unwrap_or_else(|| Move::Say(REPORT.to_owned()))
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        let (path, body) = read_request(stream)?;
        let Some(dialect) = Dialect::of(&path) else {
            return respond(stream, "404 Not Found", "application/json", "{}");
        };
        let body: Value = serde_json::from_slice(&body)?;
        // aider asks so for a commit's message, which is no part of the conversation.
        if matches!(dialect, Dialect::Messages) && body["stream"] != true {
            let whole = dialect::whole_message(REPORT).to_string().replace(dialect::MODEL, "mock");
            return respond(stream, "200 OK", "application/json", &whole);
        }
        let (mut request, turn_start) = dialect.read(&path, &body);
        let mut state = self.lock();
        request.at = Some(SystemTime::now());
        state.requests.push(request.clone());
        if seconds(SystemTime::now()) < state.limited_until {
            let (status, body) = dialect::plan_limit(state.limited_until);
            return respond(stream, &status, "application/json", &body.to_string());
        }
        let (next, serial) = (state.next_move(&request, turn_start), state.requests.len());
        let stalls = matches!(next, Move::Stall);
        let events = match next {
            Move::Fail => Err(("400 Bad Request", "invalid_request_error")),
            Move::Overload if !state.is_released => Err(("503 Unavailable", "api_error")),
            Move::Stall | Move::Overload => Ok(dialect.say(serial, REPORT)),
            Move::Say(words) => Ok(dialect.say(serial, &words)),
            Move::Run(command) => Ok(dialect.run(serial, &request, &command)),
            Move::Call(tool, arguments) => Ok(dialect.call(serial, &request, tool, &arguments)),
        };
        state.requests[serial - 1].was_served = events.is_ok();
        let is_held = |state: &mut State| state.is_paused || (stalls && !state.is_released);
        drop(self.woken.wait_while(state, |state| is_held(state) && !state.is_stopped));
        let events = match events {
            Ok(events) => events,
            Err((status, kind)) => {
                let error = json!({"type": kind, "message": "the mock model refuses"});
                let body = json!({"type": "error", "error": error}).to_string();
                return respond(stream, status, "application/json", &body);
            }
        };
        let lines = events.iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        let end = matches!(dialect, Dialect::Chat).then(|| "data: [DONE]\n\n".to_owned());
        let text = lines.chain(end).collect::<String>().replace(dialect::MODEL, &request.model);
        respond(stream, "200 OK", "text/event-stream", &text)
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// The path and the body. Every agent here sends its body with a length.
fn read_request(stream: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<String> = head.collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((path.to_owned(), body))
}

/// More headers may follow the `status`.
fn respond(mut stream: &TcpStream, status: &str, kind: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    let head = format!("content-type: {kind}\r\ncontent-length: {length}\r\nconnection: close");
    stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}
