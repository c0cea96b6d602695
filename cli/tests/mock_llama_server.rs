fn main() {
    llmfleet_mock::llama_server_main();
}
