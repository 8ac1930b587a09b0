-- Words that give away what a column holds. The lists need only cover a fair share of a sample, not every value.

CREATE OR REPLACE FUNCTION pgmatch._infer_word_classes() RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
SELECT jsonb_object_agg(word, class)
FROM (VALUES
    ('given', 'aaron abdul ada adam ahmed aisha alan albert alejandro alessandro alex alexander alexandra alfred ali
        alice amanda amit amy ana andre andrea andreas andrew angela ann anna anne anthony antonio arthur ashley barbara
        ben benjamin betty bill bob brandon brenda brian bruce carl carlos carmen carol caroline catherine charles
        charlotte chloe chris christian christina christine christopher claire claudia cynthia daniel david deborah
        debra dennis diana diane diego dmitri donald donna dorothy douglas edward elena elizabeth ella emily emma eric
        eva fatima fernando francesco francis francisco francois frank frederick gabriel gary george giovanni giulia
        giuseppe gregory hannah hans harold harry heather helen henry hiroshi hugo ian ibrahim isabel isabella ivan jack
        jacob jacques james jan jana jane janet jason javier jean jeffrey jennifer jeremy jessica jim joan joao joe
        johann john jon jonas jonathan jorge jose joseph joshua joyce juan judith julia julie jurgen justin karen karl
        kate katherine kathleen keith kelly kenneth kevin kimberly klaus kyle larry lars laura lauren lena leo liam
        linda lisa louis luca lucas lucy luis lukas manuel marco margaret maria marie mario mark marta martha mary
        matthew megan mehmet melissa mia michael michel michelle miguel mike mohamed mohammed monika muhammad nancy
        natalia nathan nicholas nicolas nicole nina noah olga oliver olivia omar pablo pamela patricia patrick paul
        pedro peter petra philip philippe pierre piotr priya rachel rahul raj raymond rebecca ricardo richard robert
        roberto roger ronald rosa ruth ryan sabine sam samantha samuel sandra sara sarah sean sergei sharon shirley
        simon sofia sophia sophie stefan stephanie stephen steve steven susan teresa thomas tim timothy tom tyler ursula
        victor walter wei william wolfgang yuki mr mrs ms miss'),
    ('family', 'adams allen anderson bailey baker becker bell bernard bianchi brown campbell carter chen clark collins
        cook cooper costa cruz davies davis diaz dubois durand edwards evans fernandez ferrari fischer flores garcia
        gomez gonzalez green gupta hall hansen harris hernandez hill hoffmann huang hughes ivanov jackson jansen jensen
        johnson jones khan kim king kowalski kumar lee lewis li liu lopez martin martinez meyer miller mitchell moore
        moreau morgan morris mueller muller murphy nelson nguyen novak oliveira parker patel pereira perez peterson
        phillips ramirez reed rivera roberts robinson rodriguez rogers rossi russo sanchez santos sato schmidt schneider
        schulz scott sharma silva singh smith stewart suzuki tanaka taylor thompson torres tran turner wagner walker
        wang ward watson weber white williams wilson wood wright wu yang yilmaz young zhang'),
    ('organisation', 'inc incorporated llc llp lp ltd limited plc corp corporation co company gmbh ag kg sa sas sarl srl
        spa bv nv ab oy pty pvt group holding holdings partners associates sons brothers bros enterprises industries
        international services solutions technologies consulting logistics trading bank insurance fund capital trust
        foundation association society council agency ministry department bureau commission authority university
        universitat universite universidad college institute school academy hospital clinic center centre church
        laboratories labs restaurant cafe grill bistro bakery brewing brewery hotel pharmacy'),
    ('street', 'st ave rd dr ln ct pl blvd cir cres cl ter sq hwy pkwy way rte apt ste box rue calle via rua')
) AS vocabulary (class, words), regexp_split_to_table(words, '[[:space:]]+') AS word
$$;
